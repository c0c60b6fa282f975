// Threads score a block of rows against the templates, a part of them each, and note each part's
// best for each row. One thread then takes the rows in order, and searches a part again only if its
// best has changed or been reset.
#include <array>

#include "core/parallel.hpp"
#include "kernels/art/categories.hpp"
#include "kernels/art/cpu.hpp"

namespace tessera::kernels::art {
namespace {

constexpr int part_size = 32;
constexpr long long min_shared_pairs = 1 << 16;  // smaller networks are not worth threads

class CpuBackend final : public Backend {
 public:
  Update learn(const Rows& rows, int limit) override {
    Update update;
    for (std::size_t first = 0; first < rows.count(); first += cpu_block) {
      const int size = score_block(rows, first, true);
      for (int r = 0; r < size; ++r) {
        Candidate best = best_for(r, min_overlaps_[r]);
        while (best.category >= 0 && labels.data()[best.category] != rows.labels[first + r])
          best = best_for(r, best.overlap + 1);
        if (best.category < 0 && count == limit) return update;
        const int category = best.category < 0 ? count : best.category;
        update.chosen.push_back(category);
        if (category < count && best.overlap == sizes.data()[category]) continue;
        update.changed = update_template(category, rows, first + r) || update.changed;
      }
    }
    return update;
  }

  std::vector<Candidate> predict(const Rows& rows) override {
    std::vector<Candidate> found;
    for (std::size_t first = 0; first < rows.count(); first += cpu_block) {
      const int size = score_block(rows, first, false);
      for (int r = 0; r < size; ++r) found.push_back(best_for(r, 0));
    }
    return found;
  }

 private:
  [[nodiscard]] Pair* template_of(std::size_t category) const {
    return pairs.data() + category * width;
  }

  void score(int first, int end, int first_row) {
    TESSERA_PICK_ISA(device.isa, find_overlaps)
    (columns_.data(), width, template_of(first), end - first, first_row,
     &overlaps_[std::size_t{cpu_block} * first]);
  }

  void consider(int category, int r, int min_overlap, Candidate& best) const {
    const int overlap = overlaps_[std::size_t{cpu_block} * category + r];
    if (overlap < min_overlap) return;
    const Candidate own{parameters.choice(overlap, sizes.data()[category]), category, overlap};
    if (own.beats(best)) best = own;
  }

  // Returns how many rows the block has.
  int score_block(const Rows& rows, std::size_t first, bool is_vigilant) {
    const auto size = static_cast<int>(std::min<std::size_t>(cpu_block, rows.count() - first));
    Pair* columns = room_in(columns_, device, std::size_t{cpu_block} * width).data;
    for (int i = 0; i < width; ++i) {
      for (int r = 0; r < cpu_block; ++r)
        columns[i * cpu_block + r] = r < size ? rows.pairs[(first + r) * width + i] : zeros;
    }
    for (int r = 0; r < size; ++r)
      min_overlaps_[r] = is_vigilant ? parameters.min_overlap(rows.sizes[first + r]) : 0;
    overlaps_.resize(
        std::max<std::size_t>(overlaps_.size(), (count + cpu_block) * std::size_t{cpu_block}));
    is_changed_.assign(count + cpu_block, false);
    changed_.clear();
    scored_ = count;
    bests_.resize((count + part_size - 1) / part_size);
    const int threads = 1LL * count * width < min_shared_pairs ? 1 : device.threads;
    parallel_for(threads, bests_.size(), [&](std::size_t part) {
      const int start = static_cast<int>(part) * part_size;
      const int end = std::min(start + part_size, count);
      score(start, end, 0);
      bests_[part].fill({});
      for (int category = start; category < end; ++category) {
        for (int r = 0; r < size; ++r) consider(category, r, min_overlaps_[r], bests_[part][r]);
      }
    });
    return size;
  }

  [[nodiscard]] Candidate best_for(int r, int min_overlap) const {
    Candidate best;
    for (const int category : changed_) consider(category, r, min_overlap, best);
    for (std::size_t part = 0; part < bests_.size(); ++part) {
      const Candidate& noted = bests_[part][r];
      if (!noted.beats(best)) continue;
      if (noted.overlap >= min_overlap && !is_changed_[noted.category]) {
        best = noted;
        continue;
      }
      const int start = static_cast<int>(part) * part_size;
      for (int category = start; category < std::min(start + part_size, scored_); ++category)
        consider(category, r, min_overlap, best);
    }
    return best;
  }

  // Returns whether the template changed.
  bool update_template(int category, const Rows& rows, std::size_t row) {
    const Pair* inputs = &rows.pairs[row * width];
    int& size = sizes.data()[category];
    if (category == count) {
      std::copy_n(inputs, width, template_of(count++));
      size = rows.sizes[row];
      labels.data()[category] = rows.labels[row];
    } else {
      const int before = size;
      size =
          TESSERA_PICK_ISA(device.isa, learn_row)(parameters, template_of(category), inputs, width);
      if (size == before) return false;
    }
    if (!is_changed_[category]) changed_.push_back(category);
    is_changed_[category] = true;
    score(category, category + 1, static_cast<int>(row % cpu_block) + 1);
    return true;
  }

  Buffer<Pair> columns_;
  std::array<int, cpu_block> min_overlaps_{};
  std::vector<int> overlaps_;
  std::vector<std::array<Candidate, cpu_block>> bests_;
  int scored_ = 0;  // the categories that there were before the block
  std::vector<bool> is_changed_;
  std::vector<int> changed_;
};

}  // namespace

std::unique_ptr<Backend> cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace tessera::kernels::art
