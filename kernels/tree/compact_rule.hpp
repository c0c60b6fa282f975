// A small node needs no histogram. Its column has only the bins that its rows fall in, and those
// that a search looks for by their place: the last bin of values, and that of missing cells.
#pragma once

#include "kernels/tree/search_steps.hpp"

namespace tessera::kernels::tree {

// Spells out a candidate from such a column, as `spell_out` would from the whole one. `originals`
// has the feature's bin for each of the column's.
TESSERA_RULE void spell_out_compact(const SplitCriteria& criteria, Column column, Feature feature,
                                    const std::uint8_t* originals, int code, const Sum* totals,
                                    Split& split, Sum* left) {
  Split compact;
  spell_out(criteria, column, feature.categorical, code, totals, compact, left);
  const BinSet& sides = compact.goes_left;
  if (!feature.categorical) {
    split.last_bin = originals[compact.last_bin];
    split.next_bin = originals[compact.next_bin];
    split.goes_left = bins_up_to(split.last_bin, feature.bins, sides.has(column.bins));
    return;
  }
  // Absent categories go where the rare ones do, which have the last bin.
  split.goes_left = {};
  for (int bin = 0, place = 0; bin <= feature.bins; ++bin) {
    if (sides.has(originals[place] == bin ? place++ : column.bins - 1)) split.goes_left.add(bin);
  }
}

}  // namespace tessera::kernels::tree
