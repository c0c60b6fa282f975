#include "formats/condition.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tessera {
namespace {

constexpr int largest_index = 1000000000;
constexpr int deepest_block = 100;

}  // namespace

Condition ConditionParser::condition() {
  std::vector<Condition> choices{conjunction()};
  while (tokens_.accept("or")) choices.push_back(conjunction());
  return Condition::any_of(std::move(choices));
}

Condition ConditionParser::conjunction() {
  Condition all;
  do {
    all.members.push_back(member());
  } while (tokens_.accept("and"));
  return all;
}

Condition ConditionParser::member() {
  if (Tokens ahead = tokens_; ahead.accept("all") && ahead.accept("but")) {
    tokens_ = ahead;
    return tolerant_block();
  }
  Condition found;
  if (!parser_.knows(tokens_.peek().text) && tokens_.accept("not")) {
    descend();
    found = member().negated();
    --depth_;
  } else if (at_group()) {
    descend();
    tokens_.expect("(");
    found = condition();
    tokens_.expect(")");
    --depth_;
  } else {
    for (const Constraint& one : parser_.constraint()) found.members.push_back({one});
  }
  return found;
}

Condition ConditionParser::tolerant_block() {
  const Tokens::Token start = tokens_.peek();
  const int spare = parser_.whole("the number of constraints that may fail", 0, largest_index);
  tokens_.expect("of");
  Condition block{std::nullopt, statements(), spare};
  if (block.always_holds())
    throw tokens_.error(start, fmt::format("all but {} of {} is no constraint at all", spare,
                                           counted(block.members.size(), "constraint")));
  return block;
}

std::vector<Condition> ConditionParser::statements() {
  descend();
  std::vector<Condition> found;
  std::vector<std::string> named;
  while (!tokens_.at("end") && !tokens_.at(Tokens::Kind::end)) {
    const bool block = tokens_.at("for") || tokens_.at("all");
    if (tokens_.accept("for")) {
      read_loop(found);
    } else if (names_.at_definition(parser_)) {
      named.push_back(names_.define_expression(parser_));
    } else {
      found.push_back(condition());
    }
    if (!tokens_.accept(";") && !block && !tokens_.at("end")) throw tokens_.expected("';'");
  }
  tokens_.expect("end");
  // A name from within a block ends with it.
  if (--depth_ > 0) std::ranges::for_each(named, std::bind_front(&Names::forget, &names_));
  return found;
}

void ConditionParser::read_loop(std::vector<Condition>& found) {
  const std::string name = names_.declaration(parser_).first;
  tokens_.expect("=");
  const auto [first, last] = parser_.counter_range();
  tokens_.expect(";");
  const Tokens body = tokens_;
  for (int index = first; index <= last; ++index) {
    tokens_ = body;
    parser_.count_expansion();
    names_.define(name, {Tensor::of(parser_.formula().constant(kernels::point<double>(index)))});
    std::ranges::move(statements(), std::back_inserter(found));
  }
  names_.forget(name);
  if (first > last) pass_over_loop();
}

// Its indices need not make sense, so it is not parsed.
void ConditionParser::pass_over_loop() {
  for (int open = 1; open > 0;) {
    if (tokens_.at(Tokens::Kind::end)) throw tokens_.expected("'end'");
    open += tokens_.at("for") ? 1 : tokens_.at("end") ? -1 : 0;
    const bool all = tokens_.at("all");
    tokens_.take();
    open += all && tokens_.at("but") ? 1 : 0;
  }
}

// Parentheses hold a condition, not a number, if they hold a comparison.
bool ConditionParser::at_group() const {
  Tokens ahead = tokens_;
  for (int open = 0; !ahead.at(Tokens::Kind::end); ahead.take()) {
    open += ahead.at("(") ? 1 : ahead.at(")") ? -1 : 0;
    if (open <= 0) break;
    if (at_comparison(ahead) || ahead.at("in")) return true;
  }
  return false;
}

void ConditionParser::descend() {
  if (++depth_ > deepest_block)
    throw tokens_.error(
        tokens_.peek(),
        fmt::format("loops and conditions are nested more than {} deep", deepest_block));
}

}  // namespace tessera
