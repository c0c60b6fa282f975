#include "formats/vnnlib.hpp"

#include <fmt/core.h>

#include "core/files.hpp"

namespace tessera {
namespace {

using kernels::Op;

constexpr int max_list_depth = 100;

std::string without_comments(std::string text) {
  for (std::size_t at = text.find(';'); at != std::string::npos; at = text.find(';', at)) {
    for (; at < text.size() && text[at] != '\n' && text[at] != '\r'; ++at) {
      if (text[at] != '\0') text[at] = ' ';
    }
  }
  return text;
}

class PropertyReader {
 public:
  PropertyReader(const std::filesystem::path& path, Formula& formula, const Scope& scope)
      : tokens_(without_comments(read_file(path)), path.string(), true),
        formula_(formula),
        scope_(scope) {}

  int inputs = 0;  // declared

  Condition read() {
    Condition all;
    while (!tokens_.at(Tokens::Kind::end)) {
      tokens_.expect("(");
      if (tokens_.accept("assert")) {
        all.members.push_back(condition(0));
      } else {
        command();
      }
      tokens_.expect(")");
    }
    if (all.members.empty()) throw tokens_.expected("an (assert ...)");
    return all;
  }

 private:
  void command() {
    const Tokens::Token start = tokens_.peek();
    std::string word = tokens_.take().text;
    if (tokens_.accept("-")) word += "-" + tokens_.take().text;
    if (word == "declare-const") return declare();
    if (word != "set-logic" && word != "check-sat" && word != "get-model" && word != "exit")
      throw tokens_.error(start, fmt::format("unsupported command '{}'; a property is made of "
                                             "declare-const and assert",
                                             word));
    if (word == "set-logic") tokens_.take();
  }

  void declare() {
    const Tokens::Token name = tokens_.take();
    const bool input = name.text.starts_with("X_");
    const auto node = input || name.text.starts_with("Y_")
                          ? scope_.find((input ? "x" : "y") + name.text.substr(2))
                          : std::nullopt;
    if (!node)
      throw tokens_.error(name,
                          fmt::format("the network has no '{}'; {}", name.text,
                                      replaced(replaced(scope_.hint, " x", " X_"), " y", " Y_")));
    if (!declared_.emplace(name.text, *node).second)
      throw tokens_.error(name, fmt::format("'{}' is declared twice", name.text));
    inputs += input ? 1 : 0;
    tokens_.expect("real");
  }

  // In (<= Y_0 Y_1 - 0.1), the last two would be read as one more term of a chain.
  void refuse_infix() const {
    if (!tokens_.at("-") && !tokens_.at("+")) return;
    Tokens ahead = tokens_;
    const Tokens::Token sign = ahead.take();
    if (ahead.peek().column != sign.column + 1)
      throw tokens_.error(sign, "an operator comes before its terms, as in (- Y_1 0.1)");
  }

  void open_list(int depth) {
    if (depth > max_list_depth)
      throw tokens_.error(tokens_.peek(), fmt::format("nested more than {} deep", max_list_depth));
    tokens_.expect("(");
  }

  Condition condition(int depth) {
    open_list(depth);
    Condition found;
    if (tokens_.at("and") || tokens_.at("or")) {
      const bool any = tokens_.at("or");
      tokens_.take();
      do {
        found.members.push_back(condition(depth + 1));
      } while (!tokens_.accept(")"));
      return any ? Condition::any_of(std::move(found.members)) : found;
    }
    if (!at_comparison(tokens_)) throw tokens_.expected("and, or, <=, >=, <, > or =");
    const std::string sign = tokens_.take().text;
    Formula::Id left = term(depth + 1);
    do {
      if (!found.members.empty()) refuse_infix();
      const Formula::Id right = term(depth + 1);
      found.members.push_back({compare(formula_, left, sign, right)});
      left = right;
    } while (!tokens_.accept(")"));
    return found;
  }

  Formula::Id term(int depth) {
    if (tokens_.at(Tokens::Kind::name)) {
      const Tokens::Token name = tokens_.take();
      if (declared_.contains(name.text)) return declared_.at(name.text);
      throw tokens_.error(name, fmt::format("'{}' is not declared", name.text));
    }
    if (!tokens_.at("(")) return number();
    open_list(depth);
    const std::map<std::string, Op> operators{
        {"+", Op::add}, {"-", Op::subtract}, {"*", Op::multiply}, {"/", Op::reciprocal}};
    if (!operators.contains(tokens_.peek().text)) throw tokens_.expected("+, -, * or /");
    const Op op = operators.at(tokens_.take().text);
    Formula::Id value = term(depth + 1);
    if (op == Op::subtract && tokens_.at(")")) value = formula_.apply(Op::negate, value);
    while (!tokens_.accept(")")) {
      const Formula::Id other = term(depth + 1);
      value =
          op == Op::reciprocal ? formula_.divide(value, other) : formula_.apply(op, value, other);
    }
    return value;
  }

  Formula::Id number() {
    const bool negative = tokens_.accept("-");
    if (!negative) tokens_.accept("+");
    if (!tokens_.at(Tokens::Kind::number)) throw tokens_.expected("a number or a name");
    const Formula::Id size = formula_.decimal(tokens_.take().text);
    return negative ? formula_.apply(Op::negate, size) : size;
  }

  Tokens tokens_;
  Formula& formula_;
  const Scope& scope_;
  std::map<std::string, Formula::Id> declared_;
};

}  // namespace

Condition read_vnnlib(const std::filesystem::path& path, Formula& formula, const Scope& scope,
                      int inputs) {
  PropertyReader reader(path, formula, scope);
  Condition property = reader.read();
  if (reader.inputs != inputs)
    throw InputError(fmt::format("{} declares {}, but the network has {}", path.string(),
                                 counted(reader.inputs, "input"), inputs));
  return property;
}

}  // namespace tessera
