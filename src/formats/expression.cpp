#include "formats/expression.hpp"

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

namespace tessera {
namespace {

using kernels::Op;
using Id = Formula::Id;

constexpr int max_nesting = 1000;
constexpr Enclosed pi{0x1.921fb54442d18p1, 0x1.921fb54442d19p1};

// Gives an error about sizes its place in the text.
template <class Make>
auto placed(const Tokens& tokens, const Tokens::Token& where, const Make& make) {
  try {
    return make();
  } catch (const InputError& error) {
    throw tokens.error(where, error.what());
  }
}

bool at_infinity(const Tokens& tokens) {
  return tokens.at("oo") || tokens.at("inf") || tokens.at("infinity");
}

// With interval constants added to either side, the two are equal wherever some values of those
// make them so. That is how Ibex solves such an equation.
std::optional<Constraint> thick_equality(Formula& formula, Id left, Id right) {
  if (!formula.band_of(left) && !formula.band_of(right)) return std::nullopt;
  formula.is_revised = true;
  Formula::Band own = formula.band_of(left).value_or(Formula::Band{left});
  Formula::Band other = formula.band_of(right).value_or(Formula::Band{right});
  if (!formula.take_as_tolerance(own) || !formula.take_as_tolerance(other))
    throw InputError(
        "an interval constant stands twice in equalities, where it may be one unknown number or, "
        "as in Ibex, any value each time; make it a variable, or write the interval out at each "
        "place");
  if (own.rest < 0) std::swap(own, other);
  const Id subject = own.rest < 0     ? formula.constant({0, 0})
                     : other.rest < 0 ? own.rest
                                      : formula.apply(Op::subtract, own.rest, other.rest);
  return Constraint{subject, {other.lower - own.upper}, {other.upper - own.lower}};
}

}  // namespace

Variable variable_between(std::string name, const Limit& lower, const Limit& upper,
                          const Formula& formula) {
  const auto nearest = [&](const Limit& end) {
    return end.node < 0 ? end.value.lo : formula.nodes()[end.node].nearest;
  };
  Variable made{
      std::move(name), lower.value, upper.value, {}, {}, {nearest(lower), nearest(upper)}};
  // Two decimals between the same doubles would pass for one.
  if (made.is_fixed() && formula.is_greater(upper.node, lower.node))
    throw InputError(fmt::format("the domain{} is too narrow for double precision; widen it",
                                 made.name.empty() ? "" : " of " + made.name));
  return made;
}

bool at_comparison(const Tokens& tokens) {
  return tokens.at("<") || tokens.at("<=") || tokens.at(">") || tokens.at(">=") || tokens.at("=") ||
         tokens.at("==");
}

Constraint compare(Formula& formula, Id left, const std::string& sign, Id right) {
  if (const auto thick = sign[0] == '=' ? thick_equality(formula, left, right) : std::nullopt)
    return *thick;
  const auto left_value = formula.value_of(left);
  const auto right_value = formula.value_of(right);
  const bool swapped = left_value && !right_value;
  const Limit limit{right_value.value_or(left_value.value_or(Enclosed{0, 0})),
                    sign == "<" || sign == ">",
                    right_value ? right
                    : swapped   ? left
                                : -1};
  Constraint constraint{right_value ? left
                        : swapped   ? right
                                    : formula.apply(Op::subtract, left, right)};
  if (sign.front() != (swapped ? '>' : '<')) constraint.lower = limit;
  if (sign.front() != (swapped ? '<' : '>')) constraint.upper = limit;
  return constraint;
}

std::vector<Constraint> ExpressionParser::constraint() {
  Tensor left = tensor();
  std::vector<Constraint> chain;
  if (const Tokens::Token sign = tokens_.peek(); tokens_.accept("in")) {
    static_cast<void>(combine(sign, left, constants(), [&](Id subject, Id range) {
      const auto [lower, upper] = ends_of(range);
      chain.push_back({subject, {lower.value}, {upper.value}});
      return subject;
    }));
    return chain;
  }
  if (!at_comparison(tokens_))
    throw tokens_.expected("an operator, a comparison such as '<=', or 'in'");
  const bool is_range = formula_.value_of(left.nodes[0]).has_value();
  while (at_comparison(tokens_)) {
    // Only in a range, such as 1 <= f + g <= 2, is a + at the start of a line surely no new start.
    if (!chain.empty() && sign_opening_line_ && (!is_range || sign_opening_line_->text == "-"))
      throw tokens_.error(*sign_opening_line_,
                          "this line may go on with the one before or be a constraint of its own; "
                          "end that one with ';', or with this sign");
    sign_opening_line_.reset();
    const Tokens::Token sign = tokens_.take();
    Tensor right = tensor();
    static_cast<void>(combine(sign, left, right, [&](Id a, Id b) {
      chain.push_back(compare(formula_, a, sign.text, b));
      return a;
    }));
    left = std::move(right);
  }
  return chain;
}

void ExpressionParser::count_expansion(std::size_t count) const {
  constexpr std::size_t max_expansions = 1000000;
  formula_.expansions += count;
  if (formula_.expansions > max_expansions)
    throw tokens_.error(tokens_.peek(),
                        fmt::format("loops and calls repeat more than {} times in all",
                                    format_count(max_expansions)));
}

Tensor ExpressionParser::combine(const Tokens::Token& where, const Tensor& a, const Tensor& b,
                                 const Combine& each) const {
  count_expansion(std::max(a.nodes.size(), b.nodes.size()) / 4);
  placed(tokens_, where, [&] { return zip(a, b, [](Id one, Id /*other*/) { return one; }); });
  return zip(a, b, each);
}

Tensor ExpressionParser::constants() {
  const Tokens::Token start = tokens_.peek();
  Tensor all = tensor();
  if (!std::ranges::all_of(all.nodes, [&](Id id) { return formula_.value_of(id).has_value(); }))
    throw tokens_.error(start, "this must be a number: it has a variable, or may be undefined");
  return all;
}

Id ExpressionParser::constant() {
  const Tokens::Token start = tokens_.peek();
  const Tensor all = constants();
  if (!all.is_number()) throw tokens_.error(start, "this must be a number, not " + all.kind());
  return all.nodes[0];
}

std::pair<Limit, Limit> ExpressionParser::ends_of(Id constant) const {
  const Limit itself{formula_.nodes()[constant].value, false, constant};
  const auto band = formula_.band_of(constant);
  if (!band) return {itself, itself};
  const Enclosed rest = band->rest < 0 ? Enclosed{0, 0} : formula_.nodes()[band->rest].value;
  return {{band->lower + rest, false, band->ends[0]}, {band->upper + rest, false, band->ends[1]}};
}

std::pair<int, int> ExpressionParser::counter_range() {
  constexpr int largest = 1000000000;
  const int first = whole("a loop's start", -largest, largest);
  tokens_.expect(":");
  return {first, whole("a loop's end", -largest, largest)};
}

Enclosed ExpressionParser::number() {
  const Id id = constant();
  return formula_.nodes()[id].value;
}

int ExpressionParser::whole(const std::string& what, int least, int most) {
  const Tokens::Token start = tokens_.peek();
  const Enclosed value = number();
  if (value.lo != value.hi || value.lo != std::floor(value.lo) || value.lo < least ||
      value.lo > most)
    throw tokens_.error(start, fmt::format("{} must be an integer from {} to {}, not {:g}", what,
                                           least, most, value.lo + 0.0));
  return static_cast<int>(value.lo);
}

// A declared name hides the words for infinity.
Limit ExpressionParser::end() {
  Tokens ahead = tokens_;
  const bool negative = ahead.accept("-");
  if (!negative) ahead.accept("+");
  if (at_infinity(ahead) && !scope_.find(ahead.peek().text)) {
    ahead.take();
    tokens_ = ahead;
    return {kernels::point(negative ? -Constraint::infinity : Constraint::infinity)};
  }
  formula_.is_revised = formula_.is_revised || at_infinity(ahead);
  const Id id = constant();
  return {formula_.nodes()[id].value, false, id};
}

Id ExpressionParser::interval() {
  const Tokens::Token start = tokens_.peek();
  tokens_.expect("[");
  const Limit lower = end();
  tokens_.expect(",");
  const Limit upper = end();
  tokens_.expect("]");
  if (lower.value.lo > upper.value.hi || formula_.is_greater(lower.node, upper.node))
    throw tokens_.error(start, "this interval is reversed; put its lower end first");
  if (lower.value.lo == Constraint::infinity || upper.value.hi == -Constraint::infinity)
    throw tokens_.error(start, "this interval holds no finite number");
  return formula_.interval(lower.value, upper.value, {lower.node, upper.node});
}

Id ExpressionParser::expression() {
  const Tokens::Token start = tokens_.peek();
  const Tensor value = tensor();
  if (!value.is_number())
    throw tokens_.error(
        start,
        fmt::format("this has several components, as it is {}; take one, as in x(1), or their sum",
                    value.kind()));
  return value.nodes[0];
}

Tensor ExpressionParser::tensor() {
  Tensor value = product();
  while (tokens_.at("+") || tokens_.at("-")) {
    if (tokens_.peek().opens_line && nesting_ == 0) sign_opening_line_ = tokens_.peek();
    const Tokens::Token sign = tokens_.take();
    const Op op = sign.text == "+" ? Op::add : Op::subtract;
    value = combine(sign, value, product(), [&](Id a, Id b) { return formula_.apply(op, a, b); });
  }
  return value;
}

Tensor ExpressionParser::product() {
  Tensor value = signed_factor(' ');
  while (tokens_.at("*") || tokens_.at("/") || tokens_.at(".*") || tokens_.at("./")) {
    const Tokens::Token sign = tokens_.take();
    const bool times = sign.text.back() == '*';
    if (times && tokens_.at("*")) throw tokens_.error(tokens_.peek(), "write a power with '^'");
    const Tensor other = signed_factor(sign.text.back());
    if (sign.text == "*" && !value.is_number() && !other.is_number()) {
      value = placed(tokens_, sign, [&] { return matrix_product(formula_, value, other); });
      count_expansion(value.nodes.size() * other.rows / 2);
    } else if (sign.text == "/" && !other.is_vector()) {
      throw tokens_.error(sign, "a matrix has no inverse here; write ./ to divide entry by entry");
    } else {
      value = combine(sign, value, other, [&](Id a, Id b) {
        return times ? formula_.apply(Op::multiply, a, b) : formula_.divide(a, b);
      });
    }
  }
  return value;
}

Tensor ExpressionParser::signed_factor(char after) {
  const Tokens::Token start = tokens_.peek();
  if (++nesting_ > max_nesting)
    throw tokens_.error(start, fmt::format("nested more than {} deep", max_nesting));
  const bool is_signed = tokens_.at("-") || tokens_.at("+");
  bool negative = false;
  while (tokens_.at("-") || tokens_.at("+")) negative = negative != (tokens_.take().text == "-");
  Tensor value = primary();
  while (tokens_.accept("'")) {
    count_expansion(value.nodes.size() / 16);
    value = value.transposed();
  }
  if (tokens_.at("^") || tokens_.at(".^")) {
    const Tokens::Token sign = tokens_.take();
    if (after == '^') throw tokens_.error(sign, "a^b^c is read both ways; add parentheses");
    if (sign.text == "^" && !value.is_vector())
      throw tokens_.error(sign,
                          "write a matrix's power as a product, or .^ for that of each entry");
    value = combine(sign, value, signed_factor('^'), [&](Id a, Id b) { return raise(a, b, sign); });
  }
  // In Ibex a sign takes in all the factors that follow it.
  if (is_signed && (after == '/' || after == '^') && (tokens_.at("*") || tokens_.at("/")))
    throw tokens_.error(
        start,
        fmt::format("a{0}{1}b{2}c is read both ways, by Ibex as a{0}({1}b{2}c) and by others "
                    "as (a{0}{1}b){2}c; add parentheses",
                    after, start.text, tokens_.peek().text));
  --nesting_;
  if (!negative) return value;
  return combine(start, value, value,
                 [&](Id a, Id /*same*/) { return formula_.apply(Op::negate, a); });
}

// Whether a negative base is allowed hangs on whether the exponent is whole. A variable that is
// fixed counts as its value for that.
Id ExpressionParser::raise(Id base, Id exponent, const Tokens::Token& where) {
  const auto known = formula_.nodes()[exponent].fixed;
  const bool is_constant = formula_.value_of(exponent).has_value();
  if (!known || !(std::ceil(known->lo) <= known->hi)) {
    if (is_constant && formula_.value_of(base).value_or(Enclosed{}).hi < 0)
      throw tokens_.error(where,
                          "a negative number has no such power, though Ibex gives it one; take the "
                          "sign out of the base");
    return formula_.power(base, exponent);
  }
  if (known->lo != known->hi || std::abs(known->lo) > Formula::largest_whole_power) {
    throw tokens_.error(where,
                        "this exponent is too large, or too near an integer to tell; write it "
                        "as an integer up to 2^24");
  }
  formula_.is_revised = formula_.is_revised || !is_constant;
  return formula_.power(base, formula_.constant(*known));
}

// After a #, Ibex gives the bits of a double.
Id ExpressionParser::literal() {
  const Tokens::Token token = tokens_.take();
  if (token.text[0] != '#') return formula_.decimal(token.text);
  std::uint64_t bits = 0;
  const char* end = token.text.data() + token.text.size();
  const auto read = std::from_chars(token.text.data() + 1, end, bits, 16);
  if (read.ptr != end || read.ec != std::errc() || !std::isfinite(std::bit_cast<double>(bits)))
    throw tokens_.error(token,
                        "a # must be followed by the bits of a finite double, in hexadecimal; a "
                        "comment starts with //");
  return formula_.constant(kernels::point(std::bit_cast<double>(bits)));
}

// A comma puts two parts side by side, and a semicolon puts one above the other.
Tensor ExpressionParser::list() {
  Tensor value = tensor();
  const bool beside = tokens_.at(",");
  while (tokens_.accept(beside ? "," : ";")) {
    const Tokens::Token start = tokens_.peek();
    const Tensor more = tensor();
    placed(tokens_, start, [&] { value.append(more, beside); });
    count_expansion((beside && value.rows > 1 ? value : more).nodes.size() / 64);
    formula_.is_revised = formula_.is_revised || (beside && value.rows > 1);
  }
  if (tokens_.at(",") || tokens_.at(";"))
    throw tokens_.error(tokens_.peek(),
                        "a list takes either ',' or ';'; write a matrix as ((1, 2); (3, 4))");
  tokens_.expect(")");
  return value;
}

std::pair<int, int> ExpressionParser::index_range(int size, int first, const std::string& name) {
  if (tokens_.accept(":")) return {0, size};
  const std::string what = name.empty() ? "this index" : "this index of '" + name + "'";
  const int from = whole(what, first, first + size - 1);
  return {from - first,
          (tokens_.accept(":") ? whole(what, from, first + size - 1) : from) - first + 1};
}

// One index picks entries of a vector, or rows of a matrix.
Tensor ExpressionParser::index(const Tensor& whole_value, const std::string& name) {
  std::optional<Tensor> part;
  while (tokens_.at("(") || tokens_.at("[")) {
    const Tensor& value = part ? *part : whole_value;
    const int first = tokens_.take().text == "(" ? 1 : 0;
    std::pair rows = index_range(value.rows == 1 ? value.columns : value.rows, first, name);
    std::pair columns{0, value.columns};
    if ((value.rows > 1 || rows.first == 0) && tokens_.accept(",")) {
      rows.second = std::min(rows.second, value.rows);
      columns = index_range(value.columns, first, name);
    } else if (value.rows == 1) {
      columns = std::exchange(rows, {0, 1});
    }
    tokens_.expect(first == 1 ? ")" : "]");
    // In x(1)(2), the first index picks the only row of a matrix.
    if (!part && value.rows == 1 && columns == std::pair{0, 1} &&
        (tokens_.at("(") || tokens_.at("[")))
      columns.second = value.columns;
    part = value.part(rows, columns);
  }
  if (!part) part = whole_value;
  count_expansion(part->nodes.size() / 256);
  return *std::move(part);
}

Tensor ExpressionParser::primary() {
  if (tokens_.at(Tokens::Kind::number)) return Tensor::of(literal());
  if (tokens_.at("[")) return Tensor::of(interval());
  if (tokens_.accept("(")) {
    const Tensor value = list();
    return value.is_number() ? value : index(value, "");
  }
  if (!tokens_.at(Tokens::Kind::name)) throw tokens_.expected("a number, a name or '('");
  const Tokens::Token name = tokens_.take();
  if (auto found = scope_.read ? scope_.read(name, *this) : std::nullopt) return *std::move(found);
  if (tokens_.at("(")) return call(name);
  if (counters_.contains(name.text)) return Tensor::of(counters_.at(name.text));
  if (const auto found = scope_.find(name.text)) return Tensor::of(*found);
  if (lower_case(name.text) == "pi") return Tensor::of(formula_.constant(pi, "pi"));
  throw tokens_.error(name, fmt::format("unknown name '{}'; {}", name.text, scope_.hint));
}

}  // namespace tessera
