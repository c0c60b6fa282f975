// One block then takes the rows in order, as most go to a category that a row just before has
// changed. Each such category gets a slot, and a warp scores it afresh for each row. The others are
// searched again only if the row's noted best has changed or been reset.
#pragma once

#include "kernels/art/cuda_score.cuh"

namespace tessera::kernels::art {

inline constexpr int learning_threads = 512;

struct Slot {
  int category, label;
  int first_size, shrunk;  // the size is their difference
  int size;                // before the current row, to which `overlap` and `choice` refer
  int overlap;
  double choice;
};

struct Note {
  double choice;
  int category, overlap, size, category_label;
  bool is_outdated;
  int min_overlap, label;  // the row's own
};

class Learner {
 public:
  __device__ Learner(const Work& work, Slot* slots, Note* notes)
      : work_(work), slots_(slots), notes_(notes) {}

  __device__ void run() {
    if (own_ < work_.rows) {
      const int row = work_.first + own_;
      notes_[own_] = note_of(work_.notes[row]);
      notes_[own_].min_overlap = work_.parameters.min_overlap(work_.input_sizes[row]);
      notes_[own_].label = work_.input_labels[row];
      slots_[own_].shrunk = 0;
    }
    __syncthreads();
    int r = 0;
    for (; r < work_.rows; ++r) {
      score_slots(r);
      __syncthreads();
      int slot = 0;
      const Note best = choose(r, slot);
      if (best.category < 0 && count_ == work_.limit) break;
      if (own_ == 0) work_.chosen[work_.first + r] = best.category < 0 ? count_ : best.category;
      if (best.category < 0 || best.overlap < best.size) update_template(r, best, slot);
      __syncthreads();
    }
    if (own_ < used_) {
      const Slot& slot = slots_[own_];
      work_.sizes[slot.category] = slot.first_size - slot.shrunk;
      work_.labels[slot.category] = slot.label;
      if (slot.shrunk > 0 || slot.category >= scored_) atomicOr(&work_.summary->changed, 1);
    }
    if (own_ > 0) return;
    work_.summary->count = count_;
    work_.summary->learnt = work_.first + r;
  }

 private:
  [[nodiscard]] __device__ Pair* template_of(std::size_t category) const {
    return work_.templates + category * work_.width;
  }

  [[nodiscard]] __device__ Note note_of(const Candidate& found) const {
    if (found.category < 0) return {found.choice, -1};
    return {found.choice, found.category, found.overlap, work_.sizes[found.category],
            work_.labels[found.category]};
  }

  __device__ void score_slots(int r) const {
    const auto* row = reinterpret_cast<const uint2*>(work_.input(r));
    for (Slot* slot = slots_ + own_ / 32; slot < slots_ + used_; slot += learning_threads / 32) {
      const auto* weights = reinterpret_cast<const uint2*>(template_of(slot->category));
      constexpr int ahead = 16;
      int sum = 0;
      for (int start = lane_; start < work_.width / 2; start += 32 * ahead) {
        uint2 a[ahead] = {}, b[ahead] = {};
#pragma unroll
        for (int i = 0; i < ahead; ++i) {
          if (start + 32 * i >= work_.width / 2) continue;
          a[i] = __ldg(row + start + 32 * i);
          b[i] = weights[start + 32 * i];
        }
#pragma unroll
        for (int i = 0; i < ahead; ++i) sum = add_overlap(a[i], b[i], sum);
      }
      sum = unbiased(__reduce_add_sync(whole_warp, sum), work_.width);
      if (lane_ > 0) continue;
      slot->size = slot->first_size - slot->shrunk;
      slot->overlap = sum;
      slot->choice = work_.parameters.choice(sum, slot->size);
    }
    // This only brings the next row into the cache.
    if (r + 1 < work_.rows && 8 * own_ < work_.width)
      asm volatile("prefetch.global.L1 [%0];" ::"l"(work_.input(r + 1) + 8 * own_));
  }

  // Every warp finds the same category. `slot` becomes that category's, or the next free one.
  __device__ Note choose(int r, int& slot) const {
    const Note& noted = notes_[r];
    for (int min_overlap = noted.min_overlap;;) {
      Candidate own;
      int own_slot = used_;
      for (int at = lane_; at < used_; at += 32) {
        const Candidate other{slots_[at].choice, slots_[at].category, slots_[at].overlap};
        if (other.overlap < min_overlap || !other.beats(own)) continue;
        own = other;
        own_slot = at;
      }
      const Candidate changed = best_in_warp(own);
      slot = __reduce_min_sync(whole_warp, own.category == changed.category ? own_slot : used_);
      Note best{changed.choice, changed.category, changed.overlap};
      if (slot < used_) {
        best.size = slots_[slot].size;
        best.category_label = slots_[slot].label;
      }
      if (Candidate{noted.choice, noted.category}.beats(changed)) {
        const Note other = noted.is_outdated || noted.overlap < min_overlap
                               ? note_of(best_scored(work_, r, min_overlap, scored_))
                               : noted;
        if (Candidate{other.choice, other.category}.beats(changed)) {
          best = other;
          slot = used_;
        }
      }
      if (best.category < 0 || best.category_label == noted.label) return best;
      min_overlap = best.overlap + 1;
    }
  }

  __device__ void update_template(int r, const Note& best, int slot) {
    const bool is_new = best.category < 0;
    const int category = is_new ? count_++ : best.category;
    Pair* weights = template_of(category);
    int shrunk = 0;
#pragma unroll 2
    for (int at = own_; at < work_.width; at += learning_threads) {
      const Pair input = __ldg(work_.input(r) + at);
      const Pair before = is_new ? input : weights[at];
      const Pair after = work_.parameters.learn(before, input);
      weights[at] = after;
      shrunk += size_of(before) - size_of(after);
    }
    shrunk = __reduce_add_sync(whole_warp, shrunk);
    if (lane_ == 0 && shrunk > 0) atomicAdd(&slots_[slot].shrunk, shrunk);
    if (slot < used_) return;
    ++used_;
    if (own_ == 0) {
      slots_[slot].category = category;
      slots_[slot].label = notes_[r].label;
      slots_[slot].first_size = is_new ? work_.input_sizes[work_.first + r] : best.size;
    }
    if (is_new || own_ <= r || own_ >= work_.rows) return;
    work_.overlaps_of(own_)[category] = -1;
    if (notes_[own_].category == category) notes_[own_].is_outdated = true;
  }

  const Work& work_;
  Slot* slots_;  // in shared memory, as are the notes
  Note* notes_;
  int own_ = static_cast<int>(threadIdx.x), lane_ = own_ % 32;
  int scored_ = work_.summary->count, count_ = scored_, used_ = 0;
};

__global__ void __launch_bounds__(learning_threads) take_rows(const __grid_constant__ Work work) {
  __shared__ Slot slots[gpu_block];
  __shared__ Note notes[gpu_block];
  if (!work.has_stopped()) Learner(work, slots, notes).run();
}

}  // namespace tessera::kernels::art
