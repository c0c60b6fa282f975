#include "tests/reference/tsetlin.hpp"

#include <algorithm>
#include <bit>

#include "kernels/tsetlin/sparse.hpp"

namespace tessera::reference {

namespace kernel = kernels::tsetlin;

Tsetlin::Tsetlin(const TsetlinOptions& chosen, std::uint64_t seed) : options(chosen) {
  options.features = static_cast<int>(patches_of(Bits(chosen.features))[0].size());
  const Clause fresh{std::vector(2 * options.features, chosen.sparse ? -1 : chosen.states / 2 - 1)};
  classes.assign(chosen.coalesced ? 1 : chosen.classes, std::vector(chosen.clauses, fresh));
  for (int at = 0; chosen.coalesced && at < chosen.classes * chosen.clauses; ++at)
    classes[0][at % chosen.clauses].shared_weights.push_back(
        Random{seed}(Purpose::weights, 0, at).v[0] % 2 == 0 ? 1 : -1);
}

kernel::Shape Tsetlin::shape() const {
  kernel::Shape made{options.features, options.clauses,
                     options.states,   options.classes > 1 && !options.coalesced,
                     options.fuzzy,    options.patches};
  made.coalesced = options.coalesced ? options.classes : 0;
  made.sparse = options.sparse;
  made.counts_empty = made.counts_empty || options.sparse || options.multi_label;
  return made;
}

int Tsetlin::weight_of(int class_number, int clause) const {
  return options.coalesced ? classes[0][clause].shared_weights[class_number]
                           : sign_of(clause) * classes[class_number][clause].weight;
}

// An absorbed automaton comes back 8 states below the first that includes, and leaves 12 below.
void Tsetlin::move(int& state, int step, const Bits& row, int literal) const {
  if (state < 0) {
    if (step > 0 && row[literal % options.features]) state = options.states / 2 - 8;
    return;
  }
  state = std::clamp(state + step, 0, options.states - 1);
  if (options.sparse && state <= options.states / 2 - 12) state = -1;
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
    const Clause& clause = classes[options.coalesced ? 0 : class_number][j];
    const int times = best_strength(clause, patches);
    if (times > 0 && (shape().counts_empty || size_of(clause) > 0))
      votes += weight_of(class_number, j) * times;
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
      if (may_grow && (options.boost || !rare(k))) move(state, 1, row, k);
    } else if (output && options.fuzzy > 0 ? !includes(state) : rare(k)) {
      move(state, -1, row, k);
    }
  }
  if (output && clause.weight < options.heaviest) ++clause.weight;
}

void Tsetlin::type_two(Clause& clause, const Bits& row) const {
  if (strength(clause, row) == 0) return;
  for (int k = 0; k < 2 * options.features; ++k) {
    if (!literal(row, k) && !includes(clause.states[k])) move(clause.states[k], 1, row, k);
  }
  if (clause.weight > 1) --clause.weight;
}

std::function<bool(int)> Tsetlin::rare_bits(const kernel::Epoch& epoch, std::uint32_t key,
                                            int clause) const {
  return [this, masks = masks_of(epoch, key, clause)](int k) {
    return (masks[place_of(k) / 64] >> (place_of(k) % 64) & 1U) != 0;
  };
}

// In each half, the automata that are held take the masks' bits in turn.
std::function<bool(int)> Tsetlin::by_held_automata(const Clause& clause,
                                                   const std::function<bool(int)>& rare) const {
  Bits drawn(clause.states.size());
  for (int k = 0, next = 0; k < std::ssize(drawn); ++k) {
    if (k == options.features) next = k;
    drawn[k] = clause.states[k] >= 0 && rare(next++);
  }
  return [drawn](int k) -> bool { return drawn[k]; };
}

void Tsetlin::learn(const kernel::Epoch& epoch, int class_number, const Bits& row, int goal,
                    std::uint32_t key) {
  const int bank = options.coalesced ? 0 : class_number;
  std::vector<Clause>& clauses = classes[bank];
  const std::uint32_t drop_key = kernel::drop_key(epoch, bank);
  const auto takes_part = [&](std::uint32_t j) {
    return spread(drop_key, j) >> 1U >= static_cast<std::uint32_t>(options.drop * 0x1p31);
  };
  const std::vector<Bits> patches = patches_of(row);
  std::int64_t votes = 0;
  for (int j = 0; j < options.clauses; ++j) {
    if (takes_part(j)) votes += weight_of(class_number, j) * best_strength(clauses[j], patches);
  }
  const std::int64_t least = options.classes > 1 ? -options.threshold : 0;
  const std::int64_t error = goal - std::clamp<std::int64_t>(votes, least, options.threshold);
  const std::uint32_t patch_key = kernel::patch_key(epoch, bank);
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
    if ((weight_of(class_number, j) >= 0) == (error > 0)) {
      const auto rare = rare_bits(epoch, key, j);
      type_one(clauses[j], patch, options.sparse ? by_held_automata(clauses[j], rare) : rare);
    } else {
      type_two(clauses[j], patch);
    }
    if (!options.coalesced || matches.empty()) continue;
    int& weight = clauses[j].shared_weights[class_number];
    weight = std::clamp(weight + (error > 0 ? 1 : -1), -options.heaviest, options.heaviest);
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
    if (options.fuzzy == 0 && !options.multi_label) {
      int other = static_cast<int>(below(words.v[0], options.classes - 1));
      if (other >= targets[row]) ++other;
      learn(epoch, targets[row], rows[row], options.threshold, words.v[1]);
      learn(epoch, other, rows[row], -options.threshold, words.v[2]);
      continue;
    }
    for (int each = 0; each < options.classes; ++each) {
      const bool is_own =
          options.multi_label ? (targets[row] >> each & 1) != 0 : each == targets[row];
      const std::uint32_t key =
          is_own && !options.multi_label
              ? words.v[1]
              : spread(words.v[is_own ? 1 : 2], static_cast<std::uint32_t>(each));
      learn(epoch, each, rows[row], is_own ? options.threshold : -options.threshold, key);
    }
  }
}

kernel::ClassState Tsetlin::planes_of(int class_number) const {
  const std::size_t words = 2 * ((options.features + 63) / 64);
  const std::size_t low_planes = std::bit_width(options.states - 1U) - 1;
  kernel::ClassState planes{{std::vector<kernel::Word>(options.clauses * words), {}},
                            std::vector<kernel::Word>(options.clauses * low_planes * words)};
  for (int at = 0; at < options.clauses * (options.coalesced ? options.classes : 1); ++at)
    planes.clauses.weights.push_back(options.coalesced
                                         ? weight_of(at / options.clauses, at % options.clauses)
                                         : classes[class_number][at].weight);
  if (options.sparse) planes.clauses.actions = planes.counters = {};
  for (int j = 0; j < options.clauses; ++j) {
    const Clause& clause = classes[class_number][j];
    for (int k = 0; options.sparse && k < 2 * options.features; ++k) {
      if (const int state = clause.states[k / 2 + k % 2 * options.features]; state >= 0)
        planes.clauses.actions.push_back(
            kernel::Automaton{j, k / 2, k % 2 == 1, state - options.states / 2}.word());
    }
    for (int k = 0; !options.sparse && k < 2 * options.features; ++k) {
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
