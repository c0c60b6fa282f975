// What set inversion reports.
#pragma once

#include "jobs/kind.hpp"
#include "prove/estimate.hpp"
#include "prove/listing.hpp"
#include "prove/state.hpp"

namespace tessera::prove {

// Proved bounds on a number.
struct Range : Enclosed {
  void fields(Archive& a) { a("lower", lo)("upper", hi); }
  // The ends are rounded outward.
  [[nodiscard]] std::string text(int digits) const;
};

// Adding zero turns -0 into 0.
inline Range range_of(Enclosed x) { return {{x.lo + 0.0, x.hi + 0.0}}; }

// The same where an end may be infinite, and is then left out.
struct OpenRange {
  static OpenRange of(Enclosed x);
  void fields(Archive& a) { a("lower", lower)("upper", upper); }
  [[nodiscard]] std::string text(int digits) const {
    return Range{{lower.value_or(-HUGE_VAL), upper.value_or(HUGE_VAL)}}.text(digits);
  }

  std::optional<double> lower, upper;
};

struct Bounds {
  // `part` holds the set's share of the domain. A distribution's tails beyond that are added.
  Bounds(Enclosed part, const Domain& domain);

  Range share{}, volume{};
  double gap = 0, relative_gap = 0;  // Both are rounded up.
};

struct InversionResult {
  enum class Verdict : std::uint8_t { undecided, somewhere, nowhere };
  struct Stored {
    void fields(Archive& a) {
      a("boxes", boxes)("level", level)("depth", depth)("whole", is_whole);
    }
    std::uint64_t boxes = 0;
    int level = 0, depth = 0;
    bool is_whole = false;
  };

  // Under a distribution, `share` is the probability.
  struct Probability {
    struct Versus {
      void fields(Archive& a) {
        a("probability", probability)("condition", condition)("difference", difference)("ratio",
                                                                                        ratio);
      }
      Range probability, condition, difference;
      OpenRange ratio;
    };

    std::vector<std::string> statement = {};
    Document fitted = {};
    std::optional<Range> condition = std::nullopt;  // the probability of what is given
    std::optional<Versus> versus = std::nullopt;
    bool has_boxes = true;
  };

  InversionResult() = default;
  InversionResult(const Problem& problem, const Settings& settings, const State& state);

  // Takes the fixed values and the calendars.
  void name_inputs(const Domain& inputs);
  void fields(Archive& a);
  [[nodiscard]] Lines describe(bool is_comparison = false) const;
  [[nodiscard]] Work work() const { return {static_cast<double>(boxes_evaluated)}; }
  // Returns why the goal was missed, or nothing if it was reached.
  [[nodiscard]] std::string shortfall() const;

  std::string digest;
  Range volume{}, share{};
  double domain_volume = 0, gap = 1, relative_gap = 1;
  bool reached = false;
  std::optional<Ending> ending;
  std::uint64_t boxes_evaluated = 0, rounds = 0;
  std::string precision;
  std::optional<Verdict> verdict;
  std::optional<Witness> witness;
  std::array<std::uint64_t, kernels::leaf_statuses> boxes{};
  std::array<double, kernels::leaf_statuses> box_volume{};
  std::vector<std::pair<std::string, InputValue>> fixed;
  std::map<std::string, std::string> calendars;  // Only dates and times have one.
  std::optional<std::vector<ListedBox>> largest;
  // The inner one is empty while there is no trend.
  std::optional<std::optional<Estimate>> estimate;
  std::optional<Stored> stored;
  std::optional<Probability> probability;
};

// Says which distribution each variable has.
InversionResult::Probability statement_of(const Domain& domain);

struct ComparisonResult : InversionResult {
  [[nodiscard]] Lines describe() const { return InversionResult::describe(true); }
};

}  // namespace tessera::prove
