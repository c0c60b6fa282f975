#include "formats/vnnlib.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "core/files.hpp"
#include "formats/onnx/tensor.hpp"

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

bool follows(const Tokens::Token& last, const Tokens::Token& next) {
  return next.line == last.line && next.column == last.column + std::ssize(last.text);
}

// Takes a word that may have hyphens, or a sign such as => that is made of two.
Tokens::Token take_word(Tokens& tokens) {
  Tokens::Token word = tokens.take();
  const auto goes_on = [&] {
    if (word.kind == Tokens::Kind::name) return tokens.at("-") || word.text.ends_with('-');
    return (word.text == "=" && tokens.at(">")) || (word.text == "!" && tokens.at("="));
  };
  while (goes_on() && follows(word, tokens.peek()) && !tokens.at(")") &&
         !tokens.at(Tokens::Kind::end))
    word.text += tokens.take().text;
  return word;
}

bool opens(Tokens tokens, const std::string& command) {
  return tokens.accept("(") && take_word(tokens).text == command;
}

std::vector<std::int64_t> take_indices(Tokens& tokens) {
  std::vector<std::int64_t> indices;
  tokens.expect("[");
  while (!tokens.accept("]")) {
    if (!indices.empty()) tokens.expect(",");
    const auto index = parse_integer(tokens.peek().text);
    if (!index) throw tokens.expected("an integer, 0 or more");
    indices.push_back(*index);
    tokens.take();
  }
  return indices;
}

class PropertyReader {
 public:
  PropertyReader(Tokens& tokens, Formula& formula, const VnnlibFile::Find& find,
                 const OnnxNetwork& first)
      : tokens_(tokens), formula_(formula), find_(find), graph_(first.graph) {}

  void declare(std::size_t network, bool is_output,
               const std::vector<VnnlibFile::Tensor>& tensors) {
    int first = 0;
    for (const VnnlibFile::Tensor& tensor : tensors) {
      if (!declared_.emplace(tensor.name, Declared{network, is_output, first, &tensor}).second)
        throw tokens_.error(tokens_.peek(),
                            fmt::format("'{}' is declared twice above", tensor.name));
      first += tensor.size;
      has_tensors_ = true;
    }
  }

  Condition read() {
    Condition all;
    while (!tokens_.at(Tokens::Kind::end)) {
      tokens_.expect("(");
      if (tokens_.accept("assert")) {
        all.members.push_back(condition(0, false));
      } else {
        command();
      }
      tokens_.expect(")");
    }
    if (all.members.empty()) throw tokens_.expected("an (assert ...)");
    return all;
  }

  int inputs = 0, outputs = 0;  // that declare-const has named

 private:
  struct Declared {
    std::size_t network;
    bool is_output;
    int first;
    const VnnlibFile::Tensor* tensor;  // It is null in version 1.0.
  };

  void command() {
    const Tokens::Token word = take_word(tokens_);
    if (word.text == "declare-const" && !has_tensors_) return declare_constant();
    if (word.text != "set-logic" && word.text != "check-sat" && word.text != "get-model" &&
        word.text != "exit")
      throw tokens_.error(
          word, fmt::format("unsupported command '{}'; a property is made of {} and then assert",
                            word.text, has_tensors_ ? "declare-network" : "declare-const"));
    if (word.text == "set-logic") tokens_.take();
  }

  void declare_constant() {
    const Tokens::Token name = tokens_.take();
    const bool is_output = name.text.starts_with("Y_");
    const std::int64_t place = is_output || name.text.starts_with("X_")
                                   ? parse_integer(name.text.substr(2)).value_or(-1)
                                   : -1;
    if (place < 0 || place >= (is_output ? graph_.outputs() : graph_.inputs()) ||
        name.text.substr(2) != std::to_string(place))
      throw tokens_.error(
          name,
          fmt::format(
              "the network has no '{}'; its inputs are X_0 to X_{}, and its outputs Y_0 to Y_{}",
              name.text, graph_.inputs() - 1, graph_.outputs() - 1));
    if (!declared_.emplace(name.text, Declared{0, is_output, static_cast<int>(place), nullptr})
             .second)
      throw tokens_.error(name, fmt::format("'{}' is declared twice", name.text));
    ++(is_output ? outputs : inputs);
    tokens_.expect("real");
  }

  // In (<= Y_0 Y_1 - 0.1), the last two would be read as one more term of a chain.
  void refuse_infix() const {
    if (!tokens_.at("-") && !tokens_.at("+")) return;
    Tokens ahead = tokens_;
    const Tokens::Token sign = ahead.take();
    if (!follows(sign, ahead.peek()))
      throw tokens_.error(sign, "an operator comes before its terms, as in (- Y_1 0.1)");
  }

  void open_list(int depth) {
    if (depth > max_list_depth)
      throw tokens_.error(tokens_.peek(), fmt::format("nested more than {} deep", max_list_depth));
    tokens_.expect("(");
  }

  static Condition joined(std::vector<Condition> members, bool is_choice) {
    if (members.size() == 1) return std::move(members[0]);
    return is_choice ? Condition::any_of(std::move(members))
                     : Condition{std::nullopt, std::move(members)};
  }

  // A negation is carried down to the comparisons.
  Condition condition(int depth, bool is_negated) {
    if (tokens_.at("true") || tokens_.at("false")) {
      const Formula::Id zero = formula_.constant({0, 0});
      return comparison(zero, lower_case(tokens_.take().text) == "true" ? "<=" : "<", zero,
                        is_negated);
    }
    open_list(depth);
    if (tokens_.at(Tokens::Kind::end)) throw tokens_.expected("a condition");
    const Tokens::Token word = take_word(tokens_);
    const std::string name = lower_case(word.text);
    std::vector<Condition> members;
    if (name == "not") {
      members.push_back(condition(depth + 1, !is_negated));
      tokens_.expect(")");
      return std::move(members[0]);
    }
    if (name == "and" || name == "or" || name == "=>") {
      do {
        // All but the last member of an implication are its premises.
        const bool is_premise = name == "=>" && !is_last_member();
        members.push_back(condition(depth + 1, is_negated != is_premise));
      } while (!tokens_.accept(")"));
      if (name == "=>" && members.size() < 2)
        throw tokens_.error(word, "=> needs a premise and a conclusion");
      return joined(std::move(members), (name == "and") == is_negated);
    }
    const bool differs = name == "!=" || name == "distinct";
    if (!differs && name != "<=" && name != ">=" && name != "<" && name != ">" && name != "=" &&
        name != "==")
      throw tokens_.error(
          word, fmt::format("expected and, or, not, =>, <=, >=, <, >, == or !=, but found '{}'",
                            word.text));
    Formula::Id left = term(depth + 1);
    do {
      if (!members.empty()) refuse_infix();
      if (!members.empty() && differs) throw tokens_.expected("')'");
      const Formula::Id right = term(depth + 1);
      members.push_back(comparison(left, differs ? "=" : name, right, is_negated != differs));
      left = right;
    } while (!tokens_.accept(")"));
    return joined(std::move(members), is_negated);
  }

  [[nodiscard]] bool is_last_member() const {
    Tokens ahead = tokens_;
    int open = 0;
    do {
      open += ahead.at("(") ? 1 : ahead.at(")") ? -1 : 0;
    } while (ahead.take().kind != Tokens::Kind::end && open > 0);
    return ahead.at(")");
  }

  Condition comparison(Formula::Id left, const std::string& sign, Formula::Id right,
                       bool is_negated) {
    if (!is_negated) return {compare(formula_, left, sign, right)};
    if (sign[0] == '=')
      return Condition::any_of(
          {{compare(formula_, left, "<", right)}, {compare(formula_, left, ">", right)}});
    return {compare(formula_, left,
                    std::string(sign[0] == '<' ? ">" : "<") + (sign.size() == 1 ? "=" : ""),
                    right)};
  }

  // A tensor of any rank may also take one index, in row-major order.
  int place_in(const VnnlibFile::Tensor& tensor, const Tokens::Token& name) {
    const std::vector<std::int64_t> indices =
        tokens_.at("[") ? take_indices(tokens_) : std::vector<std::int64_t>();
    const std::vector<std::int64_t> sides =
        indices.size() == 1 ? std::vector<std::int64_t>{tensor.size} : tensor.shape;
    if (!std::ranges::equal(indices, sides, std::less()))
      throw tokens_.error(name,
                          fmt::format("'{}' has the shape {}, so it has no element {}", name.text,
                                      importer::text_of(tensor.shape), importer::text_of(indices)));
    std::int64_t place = 0;
    for (std::size_t d = 0; d < indices.size(); ++d) place = place * sides[d] + indices[d];
    return static_cast<int>(place);
  }

  Formula::Id term(int depth) {
    if (tokens_.at(Tokens::Kind::name)) {
      const Tokens::Token name = has_tensors_ ? take_word(tokens_) : tokens_.take();
      const auto found = declared_.find(name.text);
      if (found == declared_.end())
        throw tokens_.error(name, fmt::format("'{}' is not declared", name.text));
      const Declared& own = found->second;
      const int place = own.first + (own.tensor == nullptr ? 0 : place_in(*own.tensor, name));
      const auto [node, is_new] = nodes_.try_emplace({own.network, own.is_output, place});
      if (is_new) node->second = find_(own.network, own.is_output, place);
      return node->second;
    }
    if (!tokens_.at("(")) return number();
    open_list(depth);
    static const std::map<std::string, Op> operators{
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
    const auto [size, is_new] = numbers_.try_emplace(tokens_.take().text);
    if (is_new) size->second = formula_.decimal(size->first);
    return negative ? formula_.apply(Op::negate, size->second) : size->second;
  }

  Tokens& tokens_;
  Formula& formula_;
  const VnnlibFile::Find& find_;
  const Graph& graph_;
  bool has_tensors_ = false;
  std::unordered_map<std::string, Declared> declared_;
  std::unordered_map<std::string, Formula::Id> numbers_;
  std::map<std::tuple<std::size_t, bool, int>, Formula::Id> nodes_;
};

// Sides of 1 do not count, as files differ in whether they state the batch.
void require_fit(const std::string& where, const char* kind,
                 const std::vector<VnnlibFile::Tensor>& tensors,
                 const std::vector<OnnxNetwork::Port>& ports) {
  if (tensors.size() != ports.size())
    throw InputError(fmt::format("{} declares {}, but its file has {}", where,
                                 counted(tensors.size(), kind), ports.size()));
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (tensors[i].name != ports[i].name &&
        std::ranges::is_permutation(names_of(tensors), names_of(ports)))
      throw InputError(fmt::format("{} must declare its {}s in the order of its file: {}", where,
                                   kind, some_of(names_of(ports))));
    std::vector<std::int64_t> declared = tensors[i].shape, found = ports[i].shape;
    std::erase(declared, 1);
    std::erase(found, 1);
    if (declared != found && (declared.size() != 1 || tensors[i].size != ports[i].size))
      throw InputError(
          fmt::format("{} declares {} with the shape {}, but the {} {} in its file has {}", where,
                      tensors[i].name, importer::text_of(tensors[i].shape), kind,
                      quoted_text(ports[i].name), importer::text_of(ports[i].shape)));
  }
}

}  // namespace

VnnlibFile::VnnlibFile(const std::filesystem::path& path)
    : VnnlibFile(path, without_comments(read_unpacked(path))) {}

VnnlibFile::VnnlibFile(std::string path, const std::string& text)
    : path_(std::move(path)), tokens_(text, path_, true) {
  if (opens(tokens_, "vnnlib-version")) {
    tokens_.take();
    take_word(tokens_);
    const bool has_brackets = tokens_.accept("<");
    if (!tokens_.peek().text.starts_with("2.") && !tokens_.peek().text.starts_with("1."))
      throw tokens_.expected("the version 1.0 or 2.0");
    tokens_.take();
    if (has_brackets) tokens_.expect(">");
    tokens_.expect(")");
  }
  while (opens(tokens_, "declare-network")) networks_.push_back(network());
  if (!networks_.empty()) return;
  Network& only = networks_.emplace_back();
  const std::string word = "declare-const";
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const std::size_t name = text.find_first_not_of(" \t\r\n", at + word.size());
    only.input_count += name != std::string::npos && text[name] == 'X' ? 1 : 0;
  }
}

VnnlibFile::Network VnnlibFile::network() {
  tokens_.take();
  take_word(tokens_);
  if (!tokens_.at(Tokens::Kind::name)) throw tokens_.expected("the network's name");
  const Tokens::Token name = take_word(tokens_);
  const auto is_declared = [&](const std::string& other) {
    return std::ranges::count(networks_, other, &Network::name) > 0;
  };
  if (is_declared(name.text))
    throw tokens_.error(name, fmt::format("'{}' is declared twice", name.text));
  Network made{name.text};
  while (!tokens_.accept(")")) {
    tokens_.expect("(");
    const Tokens::Token word = take_word(tokens_);
    if (word.text == "equal-to" || word.text == "isomorphic-to") {
      const Tokens::Token other = take_word(tokens_);
      if (!is_declared(other.text))
        throw tokens_.error(other, fmt::format("'{}' is not declared above", other.text));
      if (word.text == "equal-to") made.same_as = other.text;
    } else if (word.text == "declare-input") {
      made.input_count += made.inputs.emplace_back(tensor()).size;
      if (made.input_count > GraphBuilder::max_size)
        throw tokens_.error(word, "the inputs have more than 16,777,216 elements");
    } else if (word.text == "declare-output") {
      made.outputs.push_back(tensor());
    } else {
      throw tokens_.error(
          word,
          word.text == "declare-hidden"
              ? "hidden nodes are not supported; make this one an output of the network"
              : fmt::format("expected declare-input or declare-output, but found '{}'", word.text));
    }
    tokens_.expect(")");
  }
  return made;
}

VnnlibFile::Tensor VnnlibFile::tensor() {
  if (!tokens_.at(Tokens::Kind::name)) throw tokens_.expected("a name");
  const Tokens::Token name = take_word(tokens_);
  if (!tokens_.at("real") && !tokens_.at("float16") && !tokens_.at("bfloat16") &&
      !tokens_.at("float32") && !tokens_.at("float64"))
    throw tokens_.expected("the type real, or a floating-point type");
  Tensor made{name.text, tokens_.take().text, take_indices(tokens_)};
  double size = 1;
  for (const std::int64_t side : made.shape) size *= static_cast<double>(side);
  if (size == 0 || size > GraphBuilder::max_size)
    throw tokens_.error(name, "this tensor is empty, or has more than 16,777,216 elements");
  made.size = static_cast<int>(size);
  return made;
}

Condition VnnlibFile::read(const std::vector<const OnnxNetwork*>& models, Formula& formula,
                           const Find& find) {
  PropertyReader reader(tokens_, formula, find, *models.at(0));
  for (std::size_t i = 0; i < networks_.size() && !networks_[i].name.empty(); ++i) {
    const std::string where = fmt::format("{}: the network {}", path_, networks_[i].name);
    require_fit(where, "input", networks_[i].inputs, models.at(i)->inputs);
    require_fit(where, "output", networks_[i].outputs, models.at(i)->outputs);
    reader.declare(i, false, networks_[i].inputs);
    reader.declare(i, true, networks_[i].outputs);
  }
  Condition property = reader.read();
  if (const int inputs = models[0]->graph.inputs();
      networks_[0].name.empty() && reader.inputs != inputs)
    throw InputError(fmt::format("{} declares {}, but the network has {}", path_,
                                 counted(reader.inputs, "input"), inputs));
  if (const int outputs = models[0]->graph.outputs();
      networks_[0].name.empty() && models[0]->has_label && reader.outputs != outputs)
    throw InputError(
        fmt::format("{} declares {}, but the network's outputs are its {}, without its label",
                    path_, counted(reader.outputs, "output"), counted(outputs, "score")));
  return property;
}

}  // namespace tessera
