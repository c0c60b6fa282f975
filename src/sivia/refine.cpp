#include "sivia/refine.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "jobs/record.hpp"
#include "sivia/settings.hpp"
#include "store/damage.hpp"

namespace tessera::sivia {

using kernels::Fate;

Earlier::Earlier(std::string file) : path(std::move(file)) {
  const PavingReader paving(path);
  boxes = paving.require_boxes();
  const Json result = paving.file().record("result");
  store::blame(path, [&] {
    depth = result.at("stored").at("depth");
    store::expect(depth >= 0 && depth <= kernels::deepest_box);
    halvings = paving.cell_bits() - 1;
    level = result.at("stored").value("level", depth * kernels::levels_per_bit);
    store::expect(level >= 0);
  });
  spared = 2 * boxes - 1 - paving.count(Fate::boundary);
}

void Earlier::require_same_set(const Json& record, std::vector<Option> declared,
                               const Problem& problem) const {
  const std::vector<Option> free = search_options();
  for (Option& option : declared) {
    option.defines_job = option.name != "verdict" && option.name != "from" &&
                         std::ranges::count(free, option.name, &Option::name) == 0;
    if (option.name == "from") option.type = OptionType::path;
  }
  const Json stored = PavingReader(path).file().record("job");
  const std::string differs =
      store::undamaged(path, [&] { return difference(record, stored, declared); });
  if (!differs.empty())
    throw InputError(fmt::format("--from {} is the paving of another problem: {}", path, differs));
  store::blame(path, [&] { problem.require_same_reading(revision_of(stored), "--from " + path); });
  const auto ends = [](const Variable& one) { return std::array{one.lower.lo, one.upper.hi}; };
  if (!std::ranges::equal(PavingReader(path).domain(), problem.domain, {}, ends, ends))
    throw InputError(
        fmt::format("--from {} is a paving of another domain; start without it", path));
}

void Earlier::visit(int part, int parts,
                    const std::function<void(const kernels::Cells&)>& take) const {
  const PavingReader paving(path);
  kernels::Cells row;
  for (const Fate fate : {Fate::boundary, Fate::inner, Fate::outer}) {
    const int known = fate == Fate::boundary ? 0
                      : fate == Fate::inner  ? kernels::all_held
                                             : kernels::all_held | kernels::known_outer;
    paving.visit(
        fate,
        [&](std::span<const std::uint64_t> box) {
          row.assign(box.begin(), box.end());
          row.push_back(known);
          take(row);
        },
        part, parts);
  }
}

}  // namespace tessera::sivia
