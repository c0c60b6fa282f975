// The search for trees, for many questions at once. It goes in rounds. In a round, a team takes
// each chosen box depth-first for a fixed amount of work, and what stays open goes back to a pool.
// Ranks steal a round's boxes from one another, but which boxes it has follows from integer sums
// alone. So the rounds are the same on any ranks and device, and a witness is the one with the
// least id in the first round that finds any.
#pragma once

#include "jobs/job.hpp"
#include "mpi/context.hpp"
#include "mpi/stealing.hpp"
#include "prove/trees/compile.hpp"

namespace tessera::prove::trees {

using kernels::cells::Count;
using kernels::cells::Words;

// Where one question stands, in terms that do not mention ranks.
struct Standing {
  void fields(Archive& a) { a.tuple(number, tolerance, tasks, counts, witness); }
  [[nodiscard]] std::vector<Pick> picks() const;
  // It covers the witness, or else all leaves.
  [[nodiscard]] std::string digest() const;

  std::uint64_t number = 0;
  double tolerance = -1;    // as in a Task
  std::uint64_t tasks = 0;  // of its rounds so far
  std::array<std::uint64_t, Count::size> counts{};
  Words witness = {};  // its box's id, and three words for each pick
};

struct SearchState {
  void fields(Archive& a) { a("questions", questions)("open", open); }

  std::vector<Standing> questions;
  std::uint64_t open = 0;
};

// All members that are not const are collective, except the constructor and `step`.
class Search {
 public:
  explicit Search(const Context& context);

  // Asks a question under a number that no open one has. `begin_round` must follow.
  void ask(std::uint64_t number, std::shared_ptr<const Question> question, double tolerance = -1);
  void begin_round();
  // Throws as store::expect does.
  void resume(const SearchState& state, const std::vector<store::Location>& shards,
              const std::function<std::shared_ptr<const Question>(std::uint64_t)>& question_of);

  void step();
  [[nodiscard]] Words contribution() const { return {selected_, done_, evaluated_}; }
  // Takes the sums of that. At the end of a round, it returns the questions that have ended, and
  // `begin_round` must follow.
  std::optional<std::vector<Standing>> advance(std::span<const std::uint64_t> sums);
  // Lands all messages, and brings the standings up to date.
  void pause();
  SearchState save(store::Writer& shard);

  [[nodiscard]] std::size_t open_questions() const { return slots_.size(); }
  [[nodiscard]] std::uint64_t open_boxes() const { return open_; }
  // Over the open questions, as of the last sums.
  [[nodiscard]] std::uint64_t evaluated() const;

 private:
  struct Slot {
    Standing standing;
    std::shared_ptr<const Question> question;
    // A rank makes these only once it has a box of the question.
    std::unique_ptr<Compiled> compiled = nullptr;
    std::unique_ptr<kernels::cells::PlacedQuery> placed = nullptr;
    std::array<std::vector<Words>, kernels::cells::levels> pool = {};  // this rank's boxes
    std::array<std::uint64_t, kernels::cells::levels> open = {};       // and those of all ranks
    std::array<std::uint64_t, Count::size> counts = {};                // that are not yet gathered
  };

  [[nodiscard]] std::size_t batch_size() const;
  void prepare(std::span<Words> boxes);
  void take(Words box);
  void gather();
  void select(Slot& slot, std::uint64_t allowed, bool is_crowded);
  Words give();
  void receive(const Words& boxes);

  const Context& context_;
  Cluster& cluster_;
  WorkStealing stealing_;
  kernels::cells::Searcher searcher_;
  bool is_on_gpu_ = false;
  std::map<std::uint64_t, Slot> slots_;
  std::vector<Words> round_;
  std::uint64_t open_ = 0;
  // These count since the round began, or since the last save.
  std::uint64_t selected_ = 0, done_ = 0, evaluated_ = 0, evaluated_by_all_ = 0;
  bool has_new_witness_ = false;
};

}  // namespace tessera::prove::trees
