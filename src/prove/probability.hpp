// Probabilities that take several searches: those under a mixture, whose components are measured
// one by one, and conditional ones, which are quotients.
#pragma once

#include "prove/invert.hpp"

namespace tessera::prove {

struct DistributionChoice {
  // `validity` has no conditions.
  void declare(Declarer& d, bool takes_conditions);

  [[nodiscard]] bool is_given() const { return !marginals.empty() || !is_simple(); }
  // Whether one search gives the result.
  [[nodiscard]] bool is_simple() const {
    return file.empty() && table.empty() && given.empty() && versus.empty();
  }

  std::vector<std::string> marginals, given, versus;
  std::string file, table;
  InputContext inputs;
};

// A set, whose problem can be made for any part of a probability.
struct Event {
  std::function<Problem(const Part&)> problem;
  // Its variables before any distribution, which need not have ranges.
  std::function<Domain()> variables;
  std::optional<datasets::Schema> schema = std::nullopt;  // of a model's columns
  std::vector<std::string> quantified = {};
};

// What the options come to. Throws InputError.
struct Measure {
  Measure(const DistributionChoice& choice, const Event& event);

  Distribution distribution;
  std::vector<std::vector<std::string>> groups;  // the conditions of each probability
  std::vector<std::string> statement;
  Document fitted;
};

// The one problem of a choice that is simple.
Problem problem_under(const DistributionChoice& choice, const Event& event);

// Calls no collective. Throws InputError.
std::unique_ptr<Inversion> make_probability_job(Context& context, const SearchParameters& given,
                                                Event event, Measure measure);

// It is nothing for the state of another job.
std::optional<Chart> probability_chart(const Document& state);

}  // namespace tessera::prove
