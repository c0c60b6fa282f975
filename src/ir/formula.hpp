// Expressions over a box's variables, as a graph in which equal parts are one node.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/domain.hpp"
#include "ir/graph.hpp"
#include "kernels/enclosure/program.hpp"

namespace tessera {

class Formula {
 public:
  using Id = int;
  using Op = kernels::Op;

  static constexpr double largest_whole_power = 0x1p24;  // exact in single precision

  struct Node {
    Op op = Op::constant;
    Id a = -1, b = -1;  // earlier nodes; b equals a where there is one operand
    int number = 0;
    Enclosed value{};
    int minus = -1;                                // of an input that is a difference
    double nearest = 0;                            // the double nearest to a constant
    std::optional<Enclosed> fixed = std::nullopt;  // its value, if only fixed variables bear on it
  };

  // A node as the sum of `rest`, which is -1 for none, and the interval constants added to that.
  struct Band {
    Id rest = -1;
    Enclosed lower{}, upper{};
    std::vector<Id> intervals = {};     // each as often as it was added, but at most twice
    std::array<Id, 2> ends = {-1, -1};  // the nodes of those ends, if it is one interval as written
  };

  // The first input of another model, if there are two. One model bounds a difference of its own.
  int second_model = 0;
  // Whether the readers' first revision took its text for another problem.
  bool is_revised = false;
  // The loops, calls and operations on vectors that its text has been written out to.
  std::size_t expansions = 0;

  // Numbers with the same `origin`, such as a literal, are known to be equal.
  Id constant(Enclosed value, const std::string& origin = {});
  Id decimal(const std::string& literal);
  // An unknown number between those ends.
  Id interval(Enclosed lower, Enclosed upper, std::array<Id, 2> ends = {-1, -1});
  // Like that constant, but not known to be equal to it unless it is exact.
  Id copy_of(Id constant);
  Id variable(int number);
  // Records which variables are fixed.
  void fix(const Domain& variables);
  Id input(int number, int minus = -1);
  // Operations on constants are done at once, unless they might be undefined.
  Id apply(Op op, Id a, Id b);
  Id apply(Op op, Id a) { return apply(op, a, a); }
  Id apply(Activation activation, Id a);
  Id divide(Id a, Id b);
  // It is `a` where the test is at most 0, and else `b`. All three must be defined.
  Id choose(Id test, Id a, Id b);
  // An integer exponent takes any base. Any other is defined for a positive base, and for 0 if it
  // is itself positive.
  Id power(Id base, Id exponent);

  [[nodiscard]] std::optional<Enclosed> value_of(Id id) const;
  [[nodiscard]] std::optional<Band> band_of(Id id) const;
  // Notes that an equality takes any value of that band's constants. Returns false if one of them
  // has been so taken before.
  bool take_as_tolerance(const Band& band);
  // Whether one constant is proved greater than the other, if need be by the digits of decimals.
  [[nodiscard]] bool is_greater(Id a, Id b) const;
  // The same for two constants that are proved equal.
  [[nodiscard]] bool is_equal(Id a, Id b) const;
  [[nodiscard]] bool has_variable(Id id) const;
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

 private:
  // Its digits have no outer zeros, and the exponent counts those before the point.
  struct Decimal {
    bool negative = false;
    std::int64_t exponent = 0;
    std::string digits;
  };

  Id intern(const Node& node);
  Id intern(const Node& node, const std::string& key);
  Id operate(const Node& node);
  [[nodiscard]] std::optional<Enclosed> fixed_value(const Node& node) const;
  Id rounded_to(Id constant, double nearest);
  void add_bands(Id sum, Op op, Id a, Id b);
  void scale_band(Id product, Id a, Id factor, bool divides);

  std::vector<Node> nodes_;
  std::map<std::string, Id> known_;
  std::map<int, Enclosed> fixed_variables_;
  std::map<Id, Decimal> decimals_;  // those that no double holds
  std::map<Id, Band> bands_;
  std::set<Id> tolerances_;
};

}  // namespace tessera
