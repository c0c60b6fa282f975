// NumPy's .npy, which holds one array, and .npz, which is a zip archive with the arrays X and y.
#include <fmt/core.h>
#include <zip.h>

#include <regex>

#include "core/files.hpp"
#include "core/library.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/block_cache.hpp"
#include "datasets/formats/typed.hpp"

namespace tessera::datasets {
namespace {

// An array in a file, or in memory if it had to be unpacked.
class NpyArray {
 public:
  NpyArray(std::string name, std::string bytes)
      : name_(std::move(name)), image_(std::make_shared<std::string>(std::move(bytes))) {
    describe(*image_, image_->size());
  }
  explicit NpyArray(Bytes bytes) : name_(bytes.path()) {
    if (bytes.size()) {
      file_ = std::make_shared<SharedFile>(name_);
      describe(bytes.at(0, max_head), bytes.size().value_or(0));
    } else {
      image_ = std::make_shared<std::string>(bytes.at(0, nowhere));
      describe(*image_, image_->size());
    }
  }

  // Any thread may call it.
  std::vector<Numbers> columns(std::uint64_t first, std::size_t count, TypedBlock& block,
                               const BufferPool& pool = {}) const {
    const std::size_t size = type_.size, run = count * size;
    Numbers cells = type_;
    cells.stride = static_cast<std::ptrdiff_t>(is_by_columns_ ? size : size * width);
    const std::uint64_t start = start_ + first * cells.stride;
    if (image_) {
      cells.first = image_->data() + start;
      return columns_of(cells, width,
                        static_cast<std::ptrdiff_t>(is_by_columns_ ? rows * size : size));
    }
    const auto bytes = std::static_pointer_cast<char>(pool.take(run * width));
    for (std::size_t i = 0; i < (is_by_columns_ ? width : 1); ++i)
      file_->read(start + i * rows * size, bytes.get() + i * run,
                  is_by_columns_ ? run : run * width);
    block.owners.push_back(bytes);
    cells.first = bytes.get();
    return columns_of(cells, width, static_cast<std::ptrdiff_t>(is_by_columns_ ? run : size));
  }

  // Each cell is padded with zeros, and holds bytes or UTF-32.
  [[nodiscard]] std::vector<std::string> texts(std::uint64_t first, std::size_t count) const {
    TypedBlock block;
    const auto* next = static_cast<const char*>(columns(first, count, block)[0].first);
    std::vector<std::string> all(count);
    for (std::string& text : all) {
      std::u32string letters(kind_ == 'U' ? type_.size / 4 : 0, 0);
      std::copy_n(next, 4 * letters.size(), reinterpret_cast<char*>(letters.data()));
      text = kind_ == 'U' ? to_utf8(letters) : std::string(next, type_.size);
      text.erase(text.find_last_not_of('\0') + 1);
      next += type_.size;
    }
    return all;
  }

  [[nodiscard]] bool is_text() const { return kind_ == 'U' || kind_ == 'S'; }
  [[nodiscard]] const std::string& name() const { return name_; }

  std::uint64_t rows = 0, width = 1;
  std::vector<std::int64_t> row_shape;

 private:
  static constexpr std::size_t max_head = 1 << 12;

  void describe(std::string_view start, std::uint64_t size) {
    const auto refuse = [&](const std::string& why) { return InputError(name_ + " " + why); };
    if (!looks_like_npy(start)) throw refuse("is not a NumPy array");
    const std::string head(start.substr(0, std::min(start.find('\n', 10), max_head)));
    const auto field = [&](const char* pattern) {
      std::smatch found;
      return std::regex_search(head, found, std::regex(pattern)) ? found.str(1) : "";
    };
    if (!field(R"('descr': *(\[))").empty())
      throw refuse("has named fields; save a plain array, or save the table as Parquet");
    const std::string type = field(R"('descr': *'([^']{2,20})')");
    const std::string shape = field(R"('shape': *(\([0-9L, ]*\)))");
    if (type.empty() || shape.empty())
      throw refuse("is truncated or damaged: its header is broken");
    take_type(type);
    std::vector<std::uint64_t> sizes;
    for (const std::string& part : split(shape.substr(1, shape.size() - 2), ',')) {
      if (const auto number = parse_integer(replaced(replaced(part, " ", ""), "L", "")))
        sizes.push_back(*number);
    }
    if (sizes.empty()) throw refuse("holds a single value, and not a table");
    rows = sizes[0];
    row_shape.assign(sizes.begin() + 1, sizes.end());
    for (std::size_t i = 1; i < sizes.size(); ++i)
      width =
          std::min(width * std::min<std::uint64_t>(sizes[i], 1U << 31U), std::uint64_t{1} << 31U);
    is_by_columns_ = field("'fortran_order': *(True)") == "True";
    if (is_by_columns_ && sizes.size() > 2)
      throw refuse(
          "has more than two dimensions in Fortran order; save numpy.ascontiguousarray of it");
    const auto byte = [&](std::size_t at) {
      return std::uint64_t{static_cast<std::uint8_t>(start[at])};
    };
    start_ = byte(8) + (byte(9) << 8U) + (byte(6) == 1 ? 10 : 12 + (byte(10) << 16U));
    if (start_ > size || (width > 0 && (size - start_) / type_.size / width < rows))
      throw refuse("is truncated: it is shorter than its header says");
  }

  void take_type(const std::string& type) {
    kind_ = type[1];
    const std::int64_t size = parse_integer(type.substr(2)).value_or(0);
    if (kind_ == 'O')
      throw InputError(
          name_ +
          " holds pickled Python objects; save it with astype(float), or for labels astype(str)");
    const bool is_number = std::string_view("biuf").find(kind_) != std::string_view::npos &&
                           size <= 8 && std::has_single_bit<std::uint64_t>(size) &&
                           (kind_ != 'f' || size >= 4);
    if (type[0] == '>' || size <= 0 || size > 1 << 20 || !(is_number || is_text()))
      throw InputError(
          fmt::format("{} has the type {}, which cannot be read; save it with astype({})", name_,
                      quoted_text(type), is_text() ? "str" : "float"));
    type_.size = size * (kind_ == 'U' ? 4 : 1);
    type_.kind = kind_ == 'f'   ? Numbers::Kind::real
                 : kind_ == 'i' ? Numbers::Kind::whole
                                : Numbers::Kind::unsigned_whole;
  }

  std::string name_;
  std::shared_ptr<const std::string> image_;
  std::shared_ptr<const SharedFile> file_;
  Numbers type_;
  char kind_ = 0;
  bool is_by_columns_ = false;
  std::uint64_t start_ = 0;
};

class NumpySource final : public TypedSource {
 public:
  NumpySource(const std::string& path, NpyArray features, std::optional<NpyArray> labels,
              bool is_archive, const Reading& reading)
      : TypedSource(reading), features_(std::move(features)), labels_(std::move(labels)) {
    if (features_.is_text())
      throw InputError(features_.name() + " holds text; save a table with text as CSV or Parquet");
    set_shape(path, features_.rows, features_.width, reading);
    layout.row_shape = features_.row_shape;
    layout.format = is_archive ? "npz" : "npy";
    layout.labels_apart = is_archive || labels_;
    if (!labels_) return;
    if (labels_->width != 1 || labels_->rows != features_.rows)
      throw InputError(fmt::format("{} does not hold one label for each of the {} rows in {}",
                                   labels_->name(), features_.rows, features_.name()));
    layout.label_name = "y";
  }

 private:
  std::function<TypedBlock()> fetch(std::uint64_t first, std::size_t rows,
                                    const Demand& demand) override {
    return [=, this, has_features = demand.has_any(), pool = demand.cache.pool()] {
      TypedBlock block;
      if (has_features) block.set_columns(features_.columns(first, rows, block, pool));
      if (labels_ && labels_->is_text()) {
        block.set_labels(labels_->texts(first, rows));
      } else if (labels_) {
        block.labels = {labels_->columns(first, rows, block)[0]};
      }
      return block;
    };
  }

  NpyArray features_;
  std::optional<NpyArray> labels_;
};

// libzip brings libraries for encryption, which would slow every start.
#define TESSERA_ZIP(name) zip_library().find<decltype(name)>(#name)

const Library& zip_library() {
  static const Library zip(TESSERA_ZIP_LIBRARY, "an .npz file needs libzip");
  return zip;
}

std::string unpacked(zip_t* archive, std::uint64_t index, const InputError& damaged) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
      TESSERA_ZIP(zip_fopen_index)(archive, index, 0), TESSERA_ZIP(zip_fclose));
  if (!entry) throw damaged;
  std::string bytes;
  std::vector<char> block(1 << 20);
  while (const auto count = TESSERA_ZIP(zip_fread)(entry.get(), block.data(), block.size())) {
    if (count < 0) throw damaged;
    bytes.append(block.data(), count);
  }
  return bytes;
}

}  // namespace

bool looks_like_npy(std::string_view start) {
  return start.size() >= 12 && start.starts_with("\x93NUMPY");
}

std::unique_ptr<Source> open_npy(Bytes bytes, const Reading& reading) {
  const std::string path = bytes.path();
  std::optional<NpyArray> labels;
  if (!reading.labels_file.empty()) labels.emplace(Bytes(reading.labels_file));
  return std::make_unique<NumpySource>(path, NpyArray(std::move(bytes)), std::move(labels), false,
                                       reading);
}

std::unique_ptr<Source> open_npz(const std::string& path, const Reading& reading) {
  const InputError damaged(path + " is truncated or damaged, so it cannot be unpacked");
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      TESSERA_ZIP(zip_open)(path.c_str(), ZIP_RDONLY, nullptr), TESSERA_ZIP(zip_discard));
  if (!archive) throw damaged;
  std::vector<std::string> names(TESSERA_ZIP(zip_get_num_entries)(archive.get(), 0));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const char* name = TESSERA_ZIP(zip_get_name)(archive.get(), i, 0);
    if (name == nullptr) throw damaged;
    names[i] = replaced(name, ".npy", "");
  }
  const auto array = [&](const std::string& wanted) -> std::optional<NpyArray> {
    auto found = std::ranges::find(names, wanted);
    if (found == names.end()) found = std::ranges::find(names, lower_case(wanted), lower_case);
    if (found == names.end()) return std::nullopt;
    return NpyArray(fmt::format("{} in {}", quoted_text(*found), path),
                    unpacked(archive.get(), found - names.begin(), damaged));
  };
  std::optional<NpyArray> features = array("X");
  if (!features)
    throw InputError(fmt::format(
        "{} has no array X, but only {}; save a table with numpy.savez(file, X=rows, y=labels)",
        path, some_of(names)));
  return std::make_unique<NumpySource>(path, std::move(*features), array("y"), true, reading);
}

}  // namespace tessera::datasets
