#include "sivia/paving.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include "sivia/cell_table.hpp"
#include "store/damage.hpp"

namespace tessera::sivia {
namespace {

constexpr store::Format segment_format{"paving segment", 1};
constexpr std::size_t codes_per_segment = std::size_t{1} << 25;

const char* table_of(kernels::Fate fate) { return fate_names.at(static_cast<std::size_t>(fate)); }

void add_tables(store::Writer& file, PavingShape shape) {
  file.number("cell_bits", shape.cell_bits);
  for (const char* table : fate_names) file.add_table(table, shape.variables, shape.cell_bits);
}

}  // namespace

void SegmentWriter::append(const kernels::Leaves& leaves) {
  for (int fate = 0; fate < kernels::leaf_fates; ++fate) {
    if (leaves.at(fate).empty()) continue;
    if (!file_) {
      path_ = segments_.next_path();
      file_ = std::make_unique<store::Writer>(path_, segment_format, threads_);
      add_tables(*file_, shape_);
    }
    codes_ += leaves.at(fate).size();
    append_cells(*file_, fate_names.at(fate), leaves.at(fate), shape_.cell_bits, threads_);
  }
  if (codes_ >= codes_per_segment) seal();
}

void SegmentWriter::seal() {
  if (!file_) return;
  file_->commit();
  file_.reset();
  codes_ = 0;
  segments_.seal(path_);
}

PavingWriter::PavingWriter(const std::filesystem::path& path, const Header& header,
                           std::vector<std::filesystem::path> segments)
    : file_(path, {paving_format.kind, has_own_grid(header.domain) ? 2 : 1}),
      segments_(std::move(segments)) {
  Json domain = Json::array();
  for (const Variable& variable : header.domain) {
    domain.push_back({{"name", variable.name},
                      {"lower", {variable.lower.lo, variable.lower.hi}},
                      {"upper", {variable.upper.lo, variable.upper.hi}}});
    if (!variable.faces.empty()) domain.back()["faces"] = variable.faces;
    if (variable.calendar != Calendar::none)
      domain.back()["type"] = calendar_names.at(static_cast<std::size_t>(variable.calendar));
  }
  file_.record("job", header.record);
  file_.record("result", header.result);
  file_.record("domain", domain);
  add_tables(file_, {static_cast<int>(header.domain.size()), header.cell_bits});
}

bool PavingWriter::step() {
  if (segments_.empty()) {
    file_.commit();
    return true;
  }
  const store::Reader segment(segments_.back(), segment_format);
  for (const char* table : fate_names) file_.merge(table, segment);
  segments_.pop_back();
  return false;
}

PavingReader::PavingReader(const std::filesystem::path& path)
    : path_(path), file_(path, paving_format), cell_bits_(file_.number("cell_bits")) {
  const auto enclosed = [](const Json& ends) { return Enclosed{ends.at(0), ends.at(1)}; };
  store::blame(path, [&] {
    for (const Json& variable : file_.record("domain")) {
      domain_.push_back({variable.at("name"), enclosed(variable.at("lower")),
                         enclosed(variable.at("upper")),
                         variable.value("faces", std::vector<double>{})});
      domain_.back().calendar = calendar_named(variable.value("type", "number"));
      const Variable& own = domain_.back();
      store::expect(own.lower.lo <= own.lower.hi && own.lower.lo < own.upper.hi &&
                        own.upper.lo <= own.upper.hi &&
                        std::isfinite(own.upper.hi - own.lower.lo) &&
                        std::ranges::is_sorted(own.faces),
                    "its domain is no box");
      const std::size_t faces = own.faces.size();
      store::expect(faces == 0 || std::has_single_bit(faces - 1), "its grid cannot be bisected");
    }
    for (const char* table : fate_names)
      store::expect(!domain_.empty() && file_.shape(table).columns == domain_.size(),
                    "its boxes do not match its domain");
  });
}

std::uint64_t PavingReader::count(kernels::Fate fate) const {
  return file_.shape(table_of(fate)).rows;
}

std::uint64_t PavingReader::boxes() const {
  return count(kernels::Fate::inner) + count(kernels::Fate::outer) + count(kernels::Fate::boundary);
}

std::uint64_t PavingReader::require_boxes() const {
  if (boxes() == 0)
    throw InputError(path_.string() +
                     " holds bounds but no boxes; run the job without --store none");
  return boxes();
}

void PavingReader::visit(kernels::Fate fate,
                         const std::function<void(std::span<const std::uint64_t>)>& take, int part,
                         int parts) const {
  constexpr std::uint64_t block = std::uint64_t{1} << 18;
  const std::uint64_t rows = count(fate) * (part + 1) / parts;
  for (std::uint64_t first = count(fate) * part / parts; first < rows; first += block) {
    const kernels::Cells cells =
        read_cells(file_, table_of(fate), first, std::min(block, rows - first), cell_bits_);
    for (std::size_t at = 0; at < cells.size(); at += domain_.size())
      take(std::span(cells).subspan(at, domain_.size()));
  }
}

}  // namespace tessera::sivia
