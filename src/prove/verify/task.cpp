#include "prove/verify/task.hpp"

#include <fmt/core.h>

#include <deque>

#include "formats/onnx/tensor.hpp"
#include "prove/outputs.hpp"

namespace tessera::prove::verify {
namespace {

// The file of each declared network. Without a name, one file serves a query's only network.
std::vector<std::string> files_of(const std::string& property,
                                  const std::vector<VnnlibFile::Network>& declared,
                                  const std::vector<std::string>& given) {
  std::map<std::string, std::string> named;
  const bool has_one = std::ranges::count(declared, "", &VnnlibFile::Network::same_as) == 1;
  for (const std::string& value : given) {
    auto [name, path] = split_name(value);
    name = (name.empty() && has_one) || declared[0].name.empty() ? declared[0].name
                                                                 : name.substr(0, name.size() - 1);
    if (std::ranges::count(declared, name, &VnnlibFile::Network::name) == 0)
      throw InputError(
          fmt::format("{} declares {}, so give each as --network NAME=FILE, and not {}", property,
                      some_of(names_of(declared)), quoted_text(value)));
    if (!named.emplace(name, path).second)
      throw InputError(name.empty() ? property + " is of VNN-LIB 1.0, so it takes one --network"
                                    : "--network names " + name + " twice");
  }
  std::vector<std::string> files;
  for (const VnnlibFile::Network& network : declared) {
    if (!network.same_as.empty()) {
      const std::string& same = named.at(network.same_as);
      std::error_code absent;
      if (const std::string& own = named.try_emplace(network.name, same).first->second;
          own != same && !std::filesystem::equivalent(own, same, absent))
        throw InputError(fmt::format("{} declares {} equal to {}, so it takes no file of its own",
                                     property, network.name, network.same_as));
    }
    if (!named.contains(network.name))
      throw InputError(fmt::format("{} needs its network, as in --network {}net.onnx", property,
                                   has_one ? "" : network.name + "="));
    files.push_back(named.at(network.name));
  }
  return files;
}

std::vector<std::string> input_names(const VnnlibFile::Network& network, int count) {
  std::vector<std::string> names;
  for (int i = 0; network.inputs.empty() && i < count; ++i) names.push_back(fmt::format("X_{}", i));
  for (const VnnlibFile::Tensor& tensor : network.inputs) {
    for (int i = 0; i < tensor.size; ++i) {
      importer::Shape indices = importer::strides_of(tensor.shape);
      for (std::size_t d = 0; d < indices.size(); ++d)
        indices[d] = i / indices[d] % tensor.shape[d];
      names.push_back(tensor.name + (indices.empty() ? "" : importer::text_of(indices)));
    }
  }
  return names;
}

void rule_out_overflow(const Query& query) {
  Constants free;
  for (int i = 0; i < query.inputs.inputs(); ++i) {
    Enclosed range = kernels::empty<double>();
    for (const Case& one : query.cases) range = hull(range, one.sides[i].outer);
    free.push_back(range);
  }
  const Constants all = evaluate(query.inputs, std::move(free));
  std::size_t next = 0;
  for (const Graph& network : query.networks) {
    Constants own;
    for (int i = 0; i < network.inputs(); ++i) own.push_back(all[next++]);
    require_no_overflow(network, std::move(own));
  }
}

std::string value_of(const std::array<std::optional<double>, 2>& ends) {
  return ends[0] && ends[1] ? fmt::format("{}", simplest_within({*ends[0], *ends[1]})) : "nan";
}

}  // namespace

double simplest_within(Enclosed bounds) {
  if (bounds.lo == bounds.hi || has_zero(bounds))
    return bounds.lo == bounds.hi ? bounds.lo + 0.0 : 0;
  for (int digits = 1; digits < 17; ++digits) {
    for (const double near : {midpoint(bounds), bounds.lo, bounds.hi}) {
      const double value = parse_real(fmt::format("{:.{}g}", near, digits)).value_or(NAN);
      if (value >= bounds.lo && value <= bounds.hi) return value;
    }
  }
  return midpoint(bounds);
}

void Answer::fields(Archive& a) {
  a.word("verdict", verdict, verdict_words)
      .optional("witness", witness)
      .optional("tensors", tensors)("digest", digest);
  a("boxes_evaluated", boxes_evaluated)("boxes_attacked", boxes_attacked)("rounds", rounds);
  a("neuron_splits_evaluated", splits_evaluated);
  a.at("boxes")("proved", proved)("open", open)("undecided", undecided);
}

std::vector<std::string> Answer::assignment() const {
  std::vector<std::string> lines;
  if (!witness) return lines;
  std::size_t input = 0, output = 0;
  for (const Tensor& tensor : tensors) {
    lines.push_back(
        fmt::format("{} {} {}", tensor.name, tensor.type, importer::text_of(tensor.shape)));
    for (int i = 0; i < importer::size_of(tensor.shape); ++i)
      lines.push_back(tensor.is_output ? value_of(witness->outputs.at(output++))
                                       : fmt::format("{}", witness->point.at(input++).number));
  }
  if (!tensors.empty()) return lines;
  for (const InputValue& value : witness->point)
    lines.push_back(fmt::format(" (X_{} {})", input++, value.number));
  for (const auto& ends : witness->outputs)
    lines.push_back(fmt::format(" (Y_{} {})", output++, value_of(ends)));
  lines.at(0)[0] = '(';
  lines.back() += ')';
  return lines;
}

std::shared_ptr<const OnnxNetwork> NetworkCache::read(const std::string& path, int inputs) {
  if (!last_ || key_ != std::pair(path, inputs)) {
    last_ = nullptr;
    last_ = std::make_shared<const OnnxNetwork>(
        read_onnx(path, inputs, is_float32_ ? Arithmetic::float32 : Arithmetic::real));
    key_ = {path, inputs};
  }
  return last_;
}

Task::Task(const std::string& property, const std::vector<std::string>& networks,
           NetworkCache& cache) {
  VnnlibFile file(property);
  const std::vector<std::string> files = files_of(property, file.networks(), networks);
  Statement statement;
  std::vector<std::shared_ptr<const OnnxNetwork>> owners;
  std::vector<const OnnxNetwork*> models;
  std::vector<std::shared_ptr<const Enclosure>> functions;
  std::deque<Outputs> outputs;
  std::vector<int> first_inputs{0};
  int first_output = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const VnnlibFile::Network& declared = file.networks()[i];
    const Graph& graph =
        models.emplace_back(owners.emplace_back(cache.read(files[i], declared.input_count)).get())
            ->graph;
    statement.networks.push_back(graph);
    outputs.emplace_back(*functions.emplace_back(enclose(graph)), statement.formula, first_output);
    first_inputs.push_back(first_inputs.back() + graph.inputs());
    first_output += graph.outputs();
    std::ranges::move(input_names(declared, graph.inputs()), std::back_inserter(names_));
    for (const bool is_output : {false, true}) {
      for (const VnnlibFile::Tensor& tensor : is_output ? declared.outputs : declared.inputs)
        tensors_.push_back({tensor.name, tensor.type, tensor.shape, is_output});
    }
  }
  statement.condition =
      file.read(models, statement.formula, [&](std::size_t network, bool is_output, int place) {
        return is_output ? outputs[network].node(place)
                         : statement.formula.variable(first_inputs[network] + place);
      });
  statement.condition.visit([&](Condition& /*leaf*/, Constraint& one) {
    for (Outputs& own : outputs) own.compare_before_link(one);
  });
  for (const std::string& name : names_) statement.inputs.push_back(unbounded(name));
  try {
    query_ = make_query(std::move(statement));
    if (cache.is_float32() && !query_.cases.empty()) rule_out_overflow(query_);
  } catch (const InputError& error) {
    throw InputError(property + ": " + error.what());
  }
  if (query_.cases.empty())
    notices.push_back(property +
                      ": its bounds on the inputs contradict each other, so no input meets them");
  if (!cache.is_float32() && std::ranges::any_of(tensors_, [](const Answer::Tensor& one) {
        return lower_case(one.type) != "real";
      }))
    notices.push_back(property +
                      " declares floating-point types, but without --float32 the verdict is for "
                      "the real numbers");
}

Answer Task::answer(const Search& search, bool is_timed_out) const {
  const SearchState& state = search.state();
  Answer made{
      .verdict = state.verdict.value_or(is_timed_out ? Verdict::timed_out : Verdict::unknown),
      .witness = std::nullopt,
      .tensors = {},
      .digest = state.digest(),
      .boxes_evaluated = search.evaluated(),
      .boxes_attacked = state.attacked,
      .rounds = state.rounds,
      .splits_evaluated = state.splits.evaluated,
      .proved = state.leader().leaves,
      .open = state.leader().open(),
      .undecided = state.leader().undecided};
  if (made.verdict != Verdict::sat) return made;
  const auto [inputs, outputs] = search.witness();
  Witness& witness = made.witness.emplace(Witness{names_, {}, ends_of(outputs)});
  for (const Enclosed& input : inputs)
    witness.point.push_back({simplest_within(input), std::nullopt});
  made.tensors = tensors_;
  return made;
}

}  // namespace tessera::prove::verify
