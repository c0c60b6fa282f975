// The set to be found: the points of a domain at which a function's outputs meet a condition.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bounds/enclosure.hpp"
#include "core/document.hpp"
#include "datasets/schema.hpp"
#include "formats/minibex.hpp"
#include "ir/distribution.hpp"
#include "kernels/sivia/pass.hpp"
#include "prove/paving.hpp"
#include "prove/verify/query.hpp"

namespace tessera::prove {

struct InversionResult;
namespace trees {
struct Question;
}

// The constraints that one value must meet together, and its place among the gates.
struct Test {
  Enclosure::Output output;
  std::vector<Constraint> limits;
  int opens = 0, closes = 0;
};

struct Problem {
  Domain inputs;  // with those that are fixed
  Domain domain;
  Domain unprojected;       // The inputs with those that are quantified, if there are any.
  datasets::Schema schema;  // How a model reads a table. It is empty for a formula.
  std::shared_ptr<const Enclosure> function;
  std::vector<Test> tests;  // those outside all gates first
  std::vector<kernels::Gate> gates;
  std::shared_ptr<const Enclosure> readout;  // a network's outputs; null for a formula
  std::vector<std::string> notices;
  bool is_property = false;    // It is from VNN-LIB, and so asks for a verdict.
  bool is_comparison = false;  // The set is where two models disagree.
  bool is_revised = false;     // as in Formula
  bool is_stepwise = false;    // the set is made of whole cells of the domain's grid
  bool is_part = false;        // It is one of several searches for a probability.
  bool is_refuted = false;     // A verification has proved the set empty, so every test fails.
  // It is there if the function is a network, whose verdict then comes from a verification.
  std::shared_ptr<const verify::Statement> statement;
  // It is there if the search for trees can take the problem.
  std::shared_ptr<const trees::Question> trees;
  std::string unpaved;  // Why it has no paving, if only that search can.
  // Puts the findings of that search in place of a paving's own.
  std::function<void(InversionResult&)> amend;
  std::vector<std::shared_ptr<const void>> owners;  // of what the function refers to

  // Says how the sets of two recorded jobs differ, or nothing if they are the same.
  std::function<std::string(const Document& job, const Document& other)> difference;

  // What a stored paving needs to state this problem again; nothing if its file is a pipe.
  std::function<std::optional<ProblemSource>()> source;

  [[nodiscard]] const Domain& all_inputs() const {
    return unprojected.empty() ? inputs : unprojected;
  }

  // Makes the tests and gates. Each test's output is the node that it constrains.
  void arrange(const Condition& condition);

  // With `contracts`, the tests outside all gates give their limits.
  [[nodiscard]] Enclosure::Request request(kernels::Method method = {},
                                           bool contracts = false) const;
  // For each test, what it allows of the value that the kernel bounds.
  template <class T>
  [[nodiscard]] std::vector<kernels::TargetInterval<T>> targets() const;

  // The inputs, with each variable of the domain fixed that has a value here.
  [[nodiscard]] Domain inputs_with(const std::vector<std::optional<double>>& values) const;
  // Whether the condition is proved or refuted at a point, which is `inputs` with each fixed.
  [[nodiscard]] kernels::BoxStatus status_at(const Domain& point) const;
  [[nodiscard]] bool holds_at(const Domain& point) const {
    return status_at(point) == kernels::BoxStatus::inner;
  }
  // Throws InputError if readers of that revision took the same text for another problem. `whose`
  // is what they left.
  void require_same_reading(int revision, const std::string& whose) const;
};

// One part of a probability: the set within what is given, or that alone, under one component.
struct Part {
  const Component* distribution = nullptr;
  std::vector<std::string> given = {};
  bool keeps_only_given = false;
};

// A checkpoint names its problem's tests by their places, and its search for a witness was of
// another kind. So a job that began under Tessera 0.1.0 keeps that release's tests to its end.
struct Where {
  // All in which a formula without a file names its variables.
  [[nodiscard]] std::vector<std::string> texts() const;

  std::vector<std::string> conditions;
  bool is_first_revision = false;
  Part part = {};
  ConstantColumns constants = {};
  std::vector<std::string> others = {};  // the conditions of all parts
};

// Reads a Minibex file or an ONNX network; without a path, the formula is `where` alone. The others
// are as the options give them, and may be empty. Throws InputError.
Problem load_problem(const std::string& path, const std::string& domain, const Where& where,
                     const std::string& property = {});

// For a model, the columns already have the part's distribution.
// Where a model gives the class `answer`, if there is one, and `where` holds.
Problem model_problem(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                      std::optional<int> answer, const Where& where);

// The same for a verdict alone, which needs no paving. It has only `trees` or a `statement`, if
// any.
Problem model_question(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                       std::optional<int> answer, const Where& where);

// Where a model's output is at least 1 - beta, with beta taken as its shortest decimal.
Problem confidence_problem(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                           int output, double beta, const Part& part = {});
// Where two models give different classes. `counterparts` has the second's number for each class of
// the first, or -1. Without classes, it is where their values differ by more than `tolerance`.
Problem disagreement(const std::shared_ptr<const Enclosure>& first,
                     const std::shared_ptr<const Enclosure>& second, const Domain& columns,
                     const std::vector<int>& counterparts, double tolerance, const Part& part = {});

}  // namespace tessera::prove
