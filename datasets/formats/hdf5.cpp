// HDF5 with the rows in `X` and any labels in `y`. Tessera's own also names columns and categories.
#include <fmt/core.h>

#include <utility>

#include "core/numbers.hpp"
#include "core/text.hpp"
#include "datasets/block_cache.hpp"
#include "datasets/formats/typed.hpp"
#include "datasets/write.hpp"
#include "store/arrays.hpp"
#include "store/damage.hpp"
#include "store/migrate.hpp"

namespace tessera::datasets {
namespace {

class Hdf5 final : public TypedSource {
 public:
  Hdf5(Bytes bytes, const Reading& reading, const Schema* known)
      : TypedSource(reading),
        file_(bytes.path(), bytes.size() ? "" : std::string(bytes.at(0, nowhere))) {
    const std::string& path = bytes.path();
    if (const auto kind = file_.own_text("kind"); kind && *kind != table_format.kind)
      throw InputError(fmt::format("{} holds {}, not a table", path, with_article(*kind)));
    file_.require_version(table_format.version);
    const auto x = file_.open("X");
    if (!x || x->is_text) {
      throw InputError(fmt::format(
          "{} has no dataset 'X' of numbers; an HDF5 table has its rows in X and its labels in y",
          path));
    }
    set_shape(path, x->rows, x->columns, reading);
    layout.format = "HDF5";
    if (const auto y = file_.open("y")) {
      if (y->rows != x->rows || y->columns != 1) {
        throw InputError(
            fmt::format("{}: y is {} x {}, and must hold one label for each of the {} rows of X{}",
                        path, y->rows, y->columns, x->rows,
                        y->columns == x->columns ? "; MATLAB's arrays must be transposed" : ""));
      }
      // A model that has the members of an enumeration as numbers gets them so.
      const bool wants_numbers = known != nullptr ? known->label_column().kind != Column::Kind::text
                                                  : reading.is_first_revision;
      text_labels_ = y->is_text || (y->has_names && !wants_numbers);
      if (y->has_names && text_labels_) layout.codes.push_back(layout.width);
      layout.label_name = "y";
    }
    if (const auto text = file_.own_text("schema"))
      adopt(path, store::undamaged(path, [&] {
              return store::migrated("schema", Document::parse(*text)).as<Schema>();
            }));
  }

 private:
  static const std::vector<std::string>* categories_of(const Column& column) {
    return column.kind == Column::Kind::text ? &column.categories : nullptr;
  }

  // Rows that had to be unpacked are kept for later passes, if there is room.
  std::function<store::ArrayRows()> rows_of(const std::string& name, std::uint64_t first,
                                            std::size_t rows, BlockCache& cache) const {
    if (file_.is_contiguous(name)) return file_.fetch(name, first, rows, cache.pool());
    const std::size_t width = name == "X" ? layout.width : 1;
    const BlockCache::Key key{this, first,
                              static_cast<std::int64_t>(rows) * (name == "X" ? 1 : -1)};
    if (const auto kept = cache.find<store::ArrayRows>(key)) return [kept] { return *kept; };
    return [=, &cache, unpack = file_.fetch(name, first, rows, cache.pool())] {
      const auto made = std::make_shared<const store::ArrayRows>(unpack());
      cache.offer(key, made, rows * width * made->cells.size);
      return *made;
    };
  }

  std::function<TypedBlock()> fetch(std::uint64_t first, std::size_t rows,
                                    const Demand& demand) override {
    TypedBlock block;
    if (text_labels_) block.set_labels(file_.texts("y", first, rows));
    return [this, block,
            features = demand.has_any() ? rows_of("X", first, rows, demand.cache) : nullptr,
            labels = layout.label_name && !text_labels_ ? rows_of("y", first, rows, demand.cache)
                                                        : nullptr]() mutable {
      if (features) {
        auto [cells, owner] = features();
        const std::ptrdiff_t step = std::exchange(cells.stride, cells.size * layout.width);
        block.set_columns(columns_of(cells, layout.width, step));
        block.owners.push_back(owner);
        for (std::size_t i = 0; i < own_.features.size(); ++i)
          block.columns[i].categories = categories_of(own_.features[i]);
      }
      if (labels) {
        const auto [cells, owner] = labels();
        block.labels = {cells, categories_of(own_.label_column())};
        block.owners.push_back(owner);
      }
      return std::move(block);
    };
  }

  void adopt(const std::string& path, Schema schema) {
    if (schema.features.size() != layout.width)
      throw InputError(fmt::format("{} is damaged: X has not the columns that it lists", path));
    layout.origin = own_ = std::move(schema);
    layout.first_index = own_.first_index;
    for (std::size_t i = 0; i < layout.width; ++i) {
      has_categories_.push_back(own_.features[i].kind == Column::Kind::text);
      if (own_.named) layout.names.push_back(own_.features[i].name);
      if (own_.features[i].kind != Column::Kind::number) layout.codes.push_back(i);
      if (own_.features[i].calendar != Calendar::none || !own_.features[i].unit.empty())
        layout.declared[i] = own_.features[i];
    }
    if (own_.label && layout.label_name) {
      layout.label_name = own_.label->name;
      if (own_.label->kind != Column::Kind::number) layout.codes.push_back(layout.width);
      if (!own_.label->unit.empty()) layout.declared[layout.width] = *own_.label;
    }
  }

  store::ArrayReader file_;

  Schema own_;
  bool text_labels_ = false;
};

}  // namespace

std::unique_ptr<Source> open_hdf5(Bytes bytes, const Reading& reading, const Schema* known) {
  return std::make_unique<Hdf5>(std::move(bytes), reading, known);
}

}  // namespace tessera::datasets
