#include "tests/reference/tsetlin.hpp"

#include <algorithm>
#include <bit>

namespace tessera::reference {

namespace kernel = kernels::tsetlin;

Tsetlin::Tsetlin(const TsetlinOptions& chosen) : options(chosen) {
  options.features = static_cast<int>(patches_of(Bits(chosen.features))[0].size());
  classes.assign(chosen.classes,
                 std::vector<Clause>(chosen.clauses,
                                     {std::vector(2 * options.features, chosen.states / 2 - 1)}));
}

std::vector<Bits> Tsetlin::patches_of(const Bits& row) const {
  const kernel::Patches& sizes = options.patches;
  if (sizes.planes == 0) return {row};
  const int last_y = sizes.image_height - sizes.height;
  const int last_x = sizes.image_width - sizes.width;
  std::vector<Bits> patches;
  for (int top = 0; top <= last_y; ++top) {
    for (int left = 0; left <= last_x; ++left) {
      Bits& patch = patches.emplace_back();
      for (int y = top; y < top + sizes.height; ++y) {
        for (int plane = 0; plane < sizes.planes; ++plane) {
          for (int x = left; x < left + sizes.width; ++x)
            patch.push_back(row[(y * sizes.planes + plane) * sizes.image_width + x]);
        }
      }
      for (int y = 0; y < last_y; ++y) patch.push_back(top > y);
      for (int x = 0; x < last_x; ++x) patch.push_back(left > x);
    }
  }
  return patches;
}

bool Tsetlin::is_true(const Clause& clause, const Bits& row) const {
  for (int k = 0; k < 2 * options.features; ++k) {
    if (includes(clause.states[k]) && !literal(row, k)) return false;
  }
  return true;
}

int Tsetlin::strength(const Clause& clause, const Bits& row) const {
  if (options.fuzzy == 0) return is_true(clause, row) ? 1 : 0;
  int left = size_of(clause) == 0 ? options.fuzzy : std::min(size_of(clause), options.fuzzy);
  for (int k = 0; k < 2 * options.features; ++k) {
    if (includes(clause.states[k]) && !literal(row, k)) --left;
  }
  return std::max(left, 0);
}

int Tsetlin::best_strength(const Clause& clause, const std::vector<Bits>& patches) const {
  int best = 0;
  for (const Bits& patch : patches) best = std::max(best, strength(clause, patch));
  return best;
}

int Tsetlin::size_of(const Clause& clause) const {
  return static_cast<int>(
      std::ranges::count_if(clause.states, [&](int state) { return includes(state); }));
}

int Tsetlin::predicted_votes(int class_number, const std::vector<Bits>& patches) const {
  int votes = 0;
  for (int j = 0; j < options.clauses; ++j) {
    const Clause& clause = classes[class_number][j];
    const int times = best_strength(clause, patches);
    if (times > 0 && (options.classes == 1 || size_of(clause) > 0))
      votes += sign_of(j) * clause.weight * times;
  }
  return votes;
}

void Tsetlin::type_one(Clause& clause, const Bits& row,
                       const std::function<bool(int)>& rare) const {
  const bool may_grow = options.budget == 0 || size_of(clause) <= options.budget;
  const bool output = strength(clause, row) > 0 && (may_grow || options.fuzzy > 0);
  for (int k = 0; k < 2 * options.features; ++k) {
    int& state = clause.states[k];
    if (output && literal(row, k)) {
      if (may_grow && (options.boost || !rare(k)) && state < options.states - 1) ++state;
    } else if ((output && options.fuzzy > 0 ? !includes(state) : rare(k)) && state > 0) {
      --state;
    }
  }
  if (output && clause.weight < options.heaviest) ++clause.weight;
}

void Tsetlin::type_two(Clause& clause, const Bits& row) const {
  if (strength(clause, row) == 0) return;
  for (int k = 0; k < 2 * options.features; ++k) {
    if (!literal(row, k) && !includes(clause.states[k])) ++clause.states[k];
  }
  if (clause.weight > 1) --clause.weight;
}

std::function<bool(int)> Tsetlin::rare_bits(const kernel::Epoch& epoch, std::uint32_t key,
                                            int clause) const {
  return [this, masks = masks_of(epoch, key, clause)](int k) {
    return (masks[place_of(k) / 64] >> (place_of(k) % 64) & 1U) != 0;
  };
}

void Tsetlin::learn(const kernel::Epoch& epoch, int class_number, const Bits& row, int goal,
                    std::uint32_t key) {
  std::vector<Clause>& clauses = classes[class_number];
  const std::uint32_t drop_key = kernel::drop_key(epoch, class_number);
  const auto takes_part = [&](std::uint32_t j) {
    return spread(drop_key, j) >> 1U >= static_cast<std::uint32_t>(options.drop * 0x1p31);
  };
  const std::vector<Bits> patches = patches_of(row);
  std::int64_t votes = 0;
  for (int j = 0; j < options.clauses; ++j) {
    if (takes_part(j)) votes += sign_of(j) * clauses[j].weight * best_strength(clauses[j], patches);
  }
  const std::int64_t least = options.classes > 1 ? -options.threshold : 0;
  const std::int64_t error = goal - std::clamp<std::int64_t>(votes, least, options.threshold);
  const std::uint32_t patch_key = kernel::patch_key(epoch, class_number);
  std::vector<const Bits*> matches;
  // (T - v) / 2T for the row's own class, and (T + v) / 2T for the other.
  const std::int64_t chance =
      (std::abs(error) << 31) / std::max<std::int64_t>(options.threshold - least, 1);
  for (int j = 0; j < options.clauses; ++j) {
    if (!takes_part(j) || kernel::draw_of(key, static_cast<std::uint32_t>(j)) >= chance) continue;
    matches.clear();
    for (const Bits& patch : patches) {
      if (strength(clauses[j], patch) > 0) matches.push_back(&patch);
    }
    const std::uint32_t draw = spread(key ^ patch_key, static_cast<std::uint32_t>(j));
    const Bits& patch = matches.empty() ? patches[0] : *matches[below(draw, matches.size())];
    if (sign_of(j) * error > 0) {
      type_one(clauses[j], patch, rare_bits(epoch, key, j));
    } else {
      type_two(clauses[j], patch);
    }
  }
}

void Tsetlin::train_epoch(std::uint64_t seed, std::uint32_t number, const std::vector<Bits>& rows,
                          const std::vector<int>& targets) {
  const kernel::EpochDraws draws(shape(), seed, number, rows.size(), options.specificity);
  const kernel::Epoch epoch = draws.with_masks_at(draws.masks().data());
  for (std::size_t position = 0; position < rows.size(); ++position) {
    const std::uint64_t row = epoch.order(position);
    const auto words = epoch.random(Purpose::feedback, number, row);
    if (options.classes == 1) {
      learn(epoch, 0, rows[row], targets[row], words.v[1]);
      continue;
    }
    int other = static_cast<int>(below(words.v[0], options.classes - 1));
    if (other >= targets[row]) ++other;
    learn(epoch, targets[row], rows[row], options.threshold, words.v[1]);
    if (options.fuzzy == 0) learn(epoch, other, rows[row], -options.threshold, words.v[2]);
    for (int each = 0; options.fuzzy > 0 && each < options.classes; ++each) {
      if (each != targets[row])
        learn(epoch, each, rows[row], -options.threshold,
              spread(words.v[2], static_cast<std::uint32_t>(each)));
    }
  }
}

kernel::ClassState Tsetlin::planes_of(int class_number) const {
  const std::size_t words = 2 * ((options.features + 63) / 64);
  const std::size_t low_planes = std::bit_width(options.states - 1U) - 1;
  kernel::ClassState planes{{std::vector<kernel::Word>(options.clauses * words), {}},
                            std::vector<kernel::Word>(options.clauses * low_planes * words)};
  for (int j = 0; j < options.clauses; ++j) {
    const Clause& clause = classes[class_number][j];
    planes.clauses.weights.push_back(clause.weight);
    for (int k = 0; k < 2 * options.features; ++k) {
      const kernel::Word number = clause.states[k] - options.states / 2 + (1 << low_planes);
      const int word = place_of(k) / 64;
      const int bit = place_of(k) % 64;
      planes.clauses.actions[j * words + word] |= (number >> low_planes) << bit;
      for (std::size_t plane = 0; plane < low_planes; ++plane)
        planes.counters[(j * low_planes + plane) * words + word] |= (number >> plane & 1U) << bit;
    }
  }
  return planes;
}

}  // namespace tessera::reference
