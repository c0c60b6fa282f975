// Parquet and Feather. Threads decode the columns of a few row groups at once.
#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "core/arrow.hpp"
#include "core/files.hpp"
#include "core/library.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "datasets/block_cache.hpp"
#include "datasets/formats/arrow_file.hpp"
#include "datasets/formats/typed.hpp"

namespace tessera::datasets {
namespace {

constexpr std::uint64_t cells_in_a_task = 1 << 19, max_cells_ahead = 1 << 25;

// The run path leads to the module.
OpenArrow* arrow_opener(const std::string& path) {
#if defined(TESSERA_ARROW_MODULE)
  static const Library module(
      TESSERA_ARROW_MODULE, "",
      "Parquet and Feather need it and Apache Arrow's libraries, so install Tessera again");
  static_cast<void>(path);
  return module.find<OpenArrow>("tessera_open_arrow");
#else
  throw InputError(path +
                   " is Parquet or Feather, and this Tessera was built without Apache Arrow; "
                   "./bootstrap gets that, or give CMake -DTESSERA_PYARROW with pyarrow's folder");
#endif
}

class ArrowSource final : public TypedSource {
 public:
  ArrowSource(std::string path, bool is_parquet, const Reading& reading,
              std::vector<PartitionKey> keys)
      : TypedSource(reading),
        path_(std::move(path)),
        keys_(std::move(keys)),
        needs_originals_(!reading.keep.empty()) {
    layout.format = is_parquet ? "Parquet" : "Feather";
    OpenArrow* open = arrow_opener(path_);
    Released<ArrowSchema> schema;
    intact([&] {
      file_.reset(open(path_, is_parquet));
      file_->export_schema(&schema);
      for (const std::uint64_t rows : file_->group_rows()) starts_.push_back(starts_.back() + rows);
    });
    // pandas stores an index that is not a plain count after the other columns. Of a folder's
    // parts, only some may have one without a name, so that is no column here.
    std::span fields(schema.children, schema.n_children);
    const auto pandas = nlohmann::json::parse(file_->metadata("pandas"), nullptr, false);
    const auto indices =
        pandas.contains("index_columns") ? pandas["index_columns"] : nlohmann::json();
    for (std::size_t end = fields.size();
         end > 1 && std::count(indices.begin(), indices.end(), fields[end - 1]->name) > 0; --end) {
      if (end == fields.size() &&
          std::string_view(fields.back()->name).starts_with("__index_level_")) {
        fields = fields.first(end - 1);
      } else {
        ++layout.trailing_indices;
      }
    }
    for (const ArrowSchema* field : fields)
      std::erase_if(keys_, [&](const PartitionKey& key) { return key.name == field->name; });
    std::vector<Rows::Column> columns;
    columns.reserve(keys_.size() + fields.size());
    // The keys come first, so that the file's last column is still the usual label.
    for (const PartitionKey& key : keys_)
      columns.push_back({{}, key.name, key.value, Rows::Column::Type::inferred});

    for (const ArrowSchema* field : fields) {
      ArrowColumn own = describe_arrow(*field);
      if (!own.unreadable.empty()) layout.unreadable[columns.size()] = own.unreadable;
      if (field->dictionary == nullptr && std::strchr("cCsSiIlL", field->format[0]) != nullptr)
        layout.integers.push_back(columns.size());
      columns.push_back(std::move(own.column));
    }
    set_shape(path_, starts_.back(), columns.size(), reading);
    layout.labels_apart = false;
    describe_frame(columns);
  }

 private:
  using Decoded = std::shared_ptr<const ArrowColumn>;

  template <class Work>
  void intact(const Work& work) const {
    try {
      work();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      throw InputError(
          fmt::format("{} is truncated or damaged, or is {} that Arrow cannot read ({})", path_,
                      layout.format, split(error.what(), '\n').front()));
    }
  }

  [[nodiscard]] std::size_t group_of(std::uint64_t row) const {
    return std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
  }
  [[nodiscard]] std::uint64_t rows_of(std::size_t group) const {
    return starts_[group + 1] - starts_[group];
  }
  [[nodiscard]] std::uint64_t limit_of(std::uint64_t row) const override {
    return row < starts_.back() ? starts_[group_of(row) + 1] : row;
  }

  // Decodes the columns in this group, and in the next few that the reader will come to.
  void decode(std::size_t first_group, const std::vector<int>& columns,
              const Demand& demand) const {
    struct Task {
      std::size_t group;
      std::vector<int> columns;
      std::vector<ArrowColumn> decoded = {};
    };
    std::vector<Task> tasks;
    for (std::size_t group = first_group;
         group == first_group ||
         (starts_[group] < std::min(demand.end, starts_.back()) &&
          std::ssize(tasks) < 4L * demand.threads && demand.threads > 1 &&
          (starts_[group + 1] - starts_[first_group]) * columns.size() <= max_cells_ahead);
         ++group) {
      // Each task reads the whole schema again, so a wide file gets few of them.
      const std::size_t each = std::max<std::size_t>(cells_in_a_task / (rows_of(group) + 1),
                                                     columns.size() / (4 * demand.threads));
      for (std::size_t i = 0; i < columns.size() && rows_of(group) > 0; ++i) {
        if (i == 0 || tasks.back().columns.size() > each) tasks.push_back({group, {}});
        tasks.back().columns.push_back(columns[i]);
      }
    }
    demand.cache.begin_window();
    parallel_for(demand.threads, tasks.size(), [&](std::size_t i) {
      intact([&] {
        Task& task = tasks[i];
        Released<ArrowArrayStream> stream;
        file_->export_columns(static_cast<int>(task.group), task.columns, &stream);
        task.decoded = read_arrow(stream);
        for (ArrowColumn& column : task.decoded) {
          if (!needs_originals_) column.original = nullptr;  // which frees Arrow's own copy
        }
        if (task.decoded.size() != task.columns.size() ||
            task.decoded[0].rows != rows_of(task.group))
          throw InputError("a row group has not the rows that the file lists");
      });
    });
    ++partial_reads;
    for (Task& task : tasks) {
      for (std::size_t i = 0; i < task.columns.size(); ++i) {
        auto own = std::make_shared<const ArrowColumn>(std::move(task.decoded[i]));
        std::size_t bytes =
            sizeof(ArrowColumn) + own->rows * own->column.cells.size * (own->exact ? 2 : 1);
        for (std::size_t k = 0; own->column.categories && k < own->column.categories->size(); ++k)
          bytes += sizeof(std::string) + (*own->column.categories)[k].size();
        demand.cache.keep({this, task.group, task.columns[i]}, std::move(own), bytes);
      }
    }
  }

  std::function<TypedBlock()> fetch(std::uint64_t first, std::size_t /*rows*/,
                                    const Demand& demand) override {
    const std::size_t group = group_of(first);
    std::vector<Decoded> decoded(layout.width - keys_.size());
    const auto find_all = [&] {
      std::vector<int> lacking;
      for (int i = 0; i < std::ssize(decoded); ++i) {
        if (!demand.columns[keys_.size() + i] || decoded[i]) continue;
        decoded[i] = demand.cache.find<ArrowColumn>({this, group, i});
        if (!decoded[i]) lacking.push_back(i);
      }
      return lacking;
    };
    if (const std::vector<int> lacking = find_all(); !lacking.empty()) {
      decode(group, lacking, demand);
      find_all();
    }
    return [this, decoded = std::move(decoded), skipped = first - starts_[group]] {
      static constexpr std::array<std::int8_t, 2> codes{-1, 0};
      TypedBlock block;
      for (const PartitionKey& key : keys_)
        block.columns.push_back({Numbers(&codes.at(key.value.size()), 0), &key.value});
      for (const Decoded& own : decoded) {
        TypedColumn& column = block.columns.emplace_back();
        if (!own) continue;
        column = {without_first(own->column.cells, skipped),
                  own->column.categories ? &*own->column.categories : nullptr};
        if (own->exact) column.exact = without_first(*own->exact, skipped);
        if (own->original)
          block.originals[block.columns.size() - 1] = [own, skipped](std::size_t row) {
            return own->original(skipped + row);
          };
        block.owners.push_back(own);
      }
      return block;
    };
  }

  std::string path_;
  std::vector<PartitionKey> keys_;
  bool needs_originals_;
  std::unique_ptr<ArrowFile> file_;
  std::vector<std::uint64_t> starts_{0};  // of the row groups
};

}  // namespace

std::unique_ptr<Source> open_arrow(const Bytes& bytes, bool is_parquet, const Reading& reading,
                                   std::vector<PartitionKey> keys) {
  if (!bytes.size())
    throw InputError(bytes.path() + " is a gzipped Parquet or Feather file; unpack it first");
  return std::make_unique<ArrowSource>(bytes.path(), is_parquet, reading, std::move(keys));
}

}  // namespace tessera::datasets
