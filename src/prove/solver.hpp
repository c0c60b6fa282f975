// Takes a set inversion from one pass to the next: through the rounds of the search, and the walks
// that find a witness, list boxes or store them.
#pragma once

#include "jobs/job.hpp"
#include "prove/search.hpp"
#include "prove/state.hpp"
#include "prove/storage.hpp"

namespace tessera::prove {

// All members that are not const are collective, except the constructor and `step`.
class Solver {
 public:
  Solver(Context& context, const Problem& problem, Settings& settings);

  void start(Segments& segments);
  // `state` is what `saved` holds, and its goal may differ from the settings'.
  void resume(Segments& segments, State state, const Saved& saved);

  void step();
  // To be summed over the ranks and given to `advance`, which returns once a pass is under way or
  // the phase is `write`.
  [[nodiscard]] Counts contribution() const;
  void advance(std::span<const std::uint64_t> sums);
  // Whether storing has begun since the last call. It may fill the disk, so a checkpoint is due.
  bool has_begun_to_store() { return std::exchange(has_begun_to_store_, false); }
  // Goes on on the device that the context has now.
  void move();

  void seal_segments();
  void save(store::Writer& shard);

  [[nodiscard]] State& state() { return state_; }
  [[nodiscard]] const State& state() const { return state_; }
  // The boxes of all passes of the search so far, or of all walks, with the pass under way.
  [[nodiscard]] double searched() const;
  [[nodiscard]] double walked() const;
  // It counts from `searched_at_forecast`.
  [[nodiscard]] const std::optional<Forecast>& forecast() const { return forecast_; }
  [[nodiscard]] double searched_at_forecast() const { return searched_at_forecast_; }
  // The most boxes that `--store auto` keeps of a paving with so many.
  [[nodiscard]] double affordable_boxes(double leaves) const;

 private:
  // solver.cpp has the passes.
  [[nodiscard]] std::size_t batch_at_key() const;
  [[nodiscard]] kernels::Pass pass() const;
  [[nodiscard]] bool hands_over_leaves() const;
  [[nodiscard]] std::uint64_t slice_end() const;
  [[nodiscard]] double pass_boxes() const;
  void begin_root_pass();
  void begin_slice();
  void take(const kernels::Leaves& leaves);
  void end_pass();

  // rounds.cpp has the search.
  void begin_search();
  void change_goal(GoalChange change);
  void end_search_pass(const State::Pass& pass);
  void end_step();
  void decide();
  void begin_round();
  void go_on_sweeping();
  void fill_batches();
  void publish(Enclosed share);
  void update_forecast();

  // walks.cpp has the rest.
  [[nodiscard]] bool lacks_witness() const { return settings_.seeks_verdict && !state_.witness; }
  [[nodiscard]] bool seeks_point() const {
    return state_.phase == State::Phase::witness && !state_.pass;
  }
  [[nodiscard]] State::Walk affordable_walk() const;
  [[nodiscard]] bool stores_whole(double leaves, int depth) const;
  void begin_walk(State::Phase phase, std::uint64_t key, State::Walk walk);
  void go_on_walking();
  void begin_witness();
  void seek_point();
  void begin_output();
  void begin_storing();
  void capture_if_last(double leaves, int depth);
  void forget_stored();
  void consider(std::span<const std::uint64_t> boxes);
  void gather_largest();

  Context& context_;
  const Problem& problem_;
  Settings& settings_;
  Goal goal_;
  State state_;
  Scheduler scheduler_;
  Search search_;
  BasePaving base_;
  std::optional<PavingStorage> storage_;

  std::uint64_t settled_leaves_ = 0;  // in the pass under way, by the last sums
  Stopwatch since_start_, since_update_;
  double boxes_at_start_ = 0;
  std::optional<double> exchange_seconds_;
  std::optional<Forecast> forecast_;
  double searched_at_forecast_ = 0;
  bool has_begun_to_store_ = false;
  std::optional<std::optional<Witness>> point_;  // once this rank has sought one
};

}  // namespace tessera::prove
