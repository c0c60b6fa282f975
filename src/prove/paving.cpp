#include "prove/paving.hpp"

#include <algorithm>
#include <cmath>
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

const char* table_of(kernels::BoxStatus status) {
  return status_names.at(static_cast<std::size_t>(status));
}

}  // namespace

void StoredVariable::fields(Archive& a) {
  a("name", name).at("lower").tuple(lower.lo, lower.hi);
  a.at("upper").tuple(upper.lo, upper.hi);
  a.optional("faces", faces).optional("integer", is_integer).optional("categories", categories);
  if (a.reads()) codes.resize(categories.size());
  if (a.has("type") || calendar != Calendar::none) a.word("type", calendar, calendar_names);
}

void append_cells(store::Writer& file, const std::string& table, std::span<std::uint64_t> cells,
                  int bits, int threads) {
  const int shift = kernels::cell_bits - bits;
#pragma omp parallel for simd num_threads(threads) if (parallel : cells.size() > 100000)
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] >>= shift;
  file.append(table, cells);
}

kernels::Cells read_cells(const store::Reader& file, const std::string& table, std::uint64_t first,
                          std::uint64_t count, int bits) {
  kernels::Cells cells = file.rows(table, first, count);
  for (std::uint64_t& code : cells) {
    if (bits < 1 || bits > kernels::cell_bits || code == 0 || code >> bits != 0) {
      throw InputError("the stored table '" + table + "' holds a code that is no box");
    }
    code <<= kernels::cell_bits - bits;
  }
  return cells;
}

PavingReader::PavingReader(const std::filesystem::path& path)
    : path_(path), file_(path, paving_format), cell_bits_(file_.number("cell_bits")) {
  store::check_intact(path, [&] {
    for (const Variable& own : file_.record<std::vector<StoredVariable>>("domain")) {
      domain_.push_back(own);
      store::expect(own.lower.lo <= own.lower.hi && own.lower.lo < own.upper.hi &&
                        own.upper.lo <= own.upper.hi &&
                        std::isfinite(own.upper.hi - own.lower.lo) &&
                        std::ranges::is_sorted(own.faces),
                    "its domain is no box");
      store::expect(
          own.categories.empty() || (own.is_integer && own.least_value() == 0 &&
                                     own.width().hi == static_cast<double>(own.categories.size())),
          "its categories do not match their range");
      const std::size_t faces = own.faces.size();
      store::expect(faces == 0 || std::has_single_bit(faces - 1), "its grid cannot be bisected");
    }
    for (const char* table : status_names)
      store::expect(!domain_.empty() && file_.shape(table).columns == domain_.size(),
                    "its boxes do not match its domain");
  });
}

std::string PavingReader::bytes_of(const ProblemSource::File& file) const {
  constexpr std::uint64_t block = std::uint64_t{1} << 20;
  std::string bytes;
  for (const std::uint64_t size = file_.shape(file.table()).rows; bytes.size() < size;) {
    const auto part = file_.rows(file.table(), bytes.size(), std::min(block, size - bytes.size()));
    store::expect(!part.empty());
    for (const std::uint64_t byte : part) bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

std::uint64_t PavingReader::count(kernels::BoxStatus status) const {
  return file_.shape(table_of(status)).rows;
}

std::uint64_t PavingReader::boxes() const {
  return count(kernels::BoxStatus::inner) + count(kernels::BoxStatus::outer) +
         count(kernels::BoxStatus::boundary);
}

std::uint64_t PavingReader::require_boxes() const {
  if (boxes() == 0)
    throw InputError(path_.string() +
                     " holds bounds but no boxes; run the job without --store none, --given, "
                     "--distribution-file and --distribution-of");
  return boxes();
}

void PavingReader::visit(kernels::BoxStatus status,
                         const std::function<void(std::span<const std::uint64_t>)>& take, int part,
                         int parts) const {
  constexpr std::uint64_t block = std::uint64_t{1} << 18;
  const std::uint64_t rows = count(status) * (part + 1) / parts;
  for (std::uint64_t first = count(status) * part / parts; first < rows; first += block) {
    const kernels::Cells cells =
        read_cells(file_, table_of(status), first, std::min(block, rows - first), cell_bits_);
    for (std::size_t at = 0; at < cells.size(); at += domain_.size())
      take(std::span(cells).subspan(at, domain_.size()));
  }
}

}  // namespace tessera::prove
