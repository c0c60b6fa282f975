#include "api/tessera/file.hpp"

#include <algorithm>
#include <numeric>

#include "api/scratch.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "prove/query.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

template <class T, class Read>
Matrix<T> table_of(const File& file, const std::string& table, const Read& read) {
  return reading(file, [&](const fs::path& path) {
    const store::Reader reader(path);
    if (!reader.has(table)) throw InputError(path.string() + " has no table " + quoted_text(table));
    const store::TableShape shape = reader.shape(table);
    return Matrix<T>{shape.rows, shape.columns, read(reader, shape.rows)};
  });
}

// A file has its boxes in the order in which the ranks found them.
Matrix<double> sorted(const Matrix<double>& boxes) {
  const auto row = [&](std::size_t number) {
    return std::span(boxes.values).subspan(number * boxes.columns, boxes.columns);
  };
  std::vector<std::size_t> order(boxes.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::lexicographical_compare, row);
  Matrix<double> result{boxes.rows, boxes.columns};
  result.values.reserve(boxes.values.size());
  for (const std::size_t number : order)
    result.values.insert(result.values.end(), row(number).begin(), row(number).end());
  return result;
}

}  // namespace

File File::held(std::string bytes, const std::string& name) {
  File file(fs::path(name).filename());
  if (file.path_.empty()) throw InputError("a file that is held needs a name, such as model.h5");
  file.bytes_ = std::make_shared<const std::string>(std::move(bytes));
  return file;
}

std::string File::bytes() const { return is_held() ? *bytes_ : read_file(path_); }

void File::save(const fs::path& path) const {
  store::require_writable(path);
  if (is_held()) return store::write_file(path, *bytes_);
  store::TextFile copy(path);
  read_in_blocks(path_, [&](std::string_view block) { copy.write(block); });
  copy.commit();
}

std::string File::kind() const {
  return reading(*this, [](const fs::path& path) { return store::Reader(path).kind(); });
}

std::string File::record(const std::string& name) const {
  return reading(*this,
                 [&](const fs::path& path) { return store::Reader(path).record(name).dump(); });
}

Matrix<double> File::reals(const std::string& table) const {
  return table_of<double>(*this, table, [&](const store::Reader& reader, std::uint64_t /*rows*/) {
    return reader.reals(table);
  });
}

Matrix<std::uint64_t> File::words(const std::string& table) const {
  return table_of<std::uint64_t>(
      *this, table,
      [&](const store::Reader& reader, std::uint64_t rows) { return reader.rows(table, 0, rows); });
}

Matrix<double> File::boxes(const std::string& status) const {
  const auto* name = std::ranges::find(prove::status_names, status);
  if (name == prove::status_names.end())
    throw InputError("boxes are inner, outer or boundary, not " + quoted_text(status));
  const auto own = static_cast<kernels::BoxStatus>(name - prove::status_names.begin());
  return reading(*this, [&](const fs::path& path) {
    const prove::PavingReader paving(path);
    paving.require_boxes();
    Matrix<double> found{0, 2 * paving.domain().size()};
    found.values.reserve(paving.count(own) * found.columns);
    prove::visit_in_doubles(paving, own, [&](std::span<const Enclosed> box) {
      for (const Enclosed& side : box) found.values.insert(found.values.end(), {side.lo, side.hi});
      ++found.rows;
    });
    return sorted(found);
  });
}

}  // namespace tessera
