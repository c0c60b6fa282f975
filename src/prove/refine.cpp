#include "prove/refine.hpp"

#include <fmt/core.h>

#include "prove/paving.hpp"
#include "prove/result.hpp"
#include "store/damage.hpp"

namespace tessera::prove {

using kernels::BoxStatus;

Earlier::Earlier(std::string file) : path(std::move(file)) {
  const PavingReader paving(path);
  boxes = paving.require_boxes();
  store::check_intact(path, [&] {
    const auto stored = paving.file().record<InversionResult>("result").stored.value_or(
        InversionResult::Stored{.depth = -1});
    depth = stored.depth;
    store::expect(depth >= 0 && depth <= kernels::deepest_box);
  });
  halvings = paving.cell_bits() - 1;
  spared = 2 * boxes - 1 - paving.count(BoxStatus::boundary);
}

void Earlier::require_same_set(const Document& record, const Problem& problem) const {
  struct Job {
    void fields(Archive& a) { a("revision", revision); }
    int revision = 0;
  };
  const Document stored = PavingReader(path).file().record("job");
  store::check_intact(path, [&] {
    if (const std::string differs = problem.difference(record, stored); !differs.empty())
      throw InputError(
          fmt::format("--from {} is the paving of another problem: {}", path, differs));
    problem.require_same_reading(stored.as<Job>().revision, "--from " + path);
  });
  const auto ends = [](const Variable& one) { return std::array{one.lower.lo, one.upper.hi}; };
  if (!std::ranges::equal(PavingReader(path).domain(), problem.domain, {}, ends, ends))
    throw InputError(
        fmt::format("--from {} is a paving of another domain; start without it", path));
}

void Earlier::visit(int part, int parts,
                    const std::function<void(const kernels::Cells&)>& take) const {
  const PavingReader paving(path);
  kernels::Cells row;
  for (const BoxStatus status : {BoxStatus::boundary, BoxStatus::inner, BoxStatus::outer}) {
    const int known = status == BoxStatus::boundary ? 0
                      : status == BoxStatus::inner  ? kernels::all_held
                                                    : kernels::all_held | kernels::known_outer;
    paving.visit(
        status,
        [&](std::span<const std::uint64_t> box) {
          row.assign(box.begin(), box.end());
          row.push_back(known);
          take(row);
        },
        part, parts);
  }
}

}  // namespace tessera::prove
