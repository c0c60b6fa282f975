// `tessera verify` and `tessera supports`, which make up VNN-LIB's solver interface.
#include "commands/commands.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/instances.hpp"
#include "formats/trees/import.hpp"
#include "learn/learners.hpp"
#include "learn/mlp/model.hpp"
#include "prove/audit/job.hpp"
#include "prove/verify/job.hpp"
#include "report/draw.hpp"

namespace tessera {
namespace {

struct VerifyParameters : prove::verify::VerifyParameters {
  void declare(Declarer& d) {
    prove::verify::VerifyParameters::declare(d);
    audit.declare(d);
  }

  prove::audit::AuditParameters audit;
};

prove::audit::AuditSetup audit_setup(const VerifyParameters& given) {
  static const kernels::Device plain;
  const auto draw = [](const Gallery& gallery) {
    return report::draw(gallery, report::ImageFormat::png);
  };
  if (!given.is_float32) return {{given.query, load_model(given.query, plain)}, std::nullopt, draw};
  require(is_onnx(given.query) && !holds_foreign_trees(given.query) && !given.audit.robust.empty(),
          "--float32 is for an ONNX network, with a VNN-LIB query or with --robust");
  OnnxNetwork network = read_onnx(given.query, std::nullopt, Arithmetic::float32_order);
  Graph steps = std::exchange(network.graph, simplified(network.graph));
  return {{given.query, mlp::adopt_network(std::move(network), given.query, plain)},
          std::move(steps),
          draw};
}

std::unique_ptr<Job> verify_job(Context& context, const VerifyParameters& given) {
  const std::vector<std::string> questions = changed_flags(given.audit);
  if (is_onnx(given.query) && questions.empty() && !holds_tabular_model(given.query))
    throw InputError("the query comes first, as in: tessera verify prop.vnnlib --network " +
                     shell_word(given.query) + "; or ask a question such as --robust");
  if (is_onnx(given.query) || holds_tabular_model(given.query) ||
      (!questions.empty() && !std::filesystem::exists(given.query))) {
    require(given.networks.empty(), "--network goes with a VNN-LIB query, and not with a model");
    return make_audit_job(context, given, given.audit, audit_setup(given));
  }
  refuse_flags(questions, "is for a model, and " + given.query + " is none");
  return is_instance_list(given.query) ? make_list_job(context, given)
                                       : make_query_job(context, given);
}

struct Capability {
  const char *flag, *help;
  std::vector<std::string> lines;
};

const std::vector<Capability>& capabilities() {
  static const std::vector<Capability> all{
      {"vnnlib-versions",
       "Print the earliest and the latest version of VNN-LIB that can be read.",
       {"1.0", "2.0"}},
      {"onnx-opset-versions",
       "Print the earliest and the latest ONNX operator set that can be read.",
       {"6", "23"}},
      {"onnx-element-types", "Print the types for which a verdict is a proof.", {"real"}},
      {"onnx-operators", "Print the ONNX operators that can be read.", onnx_operators()},
      {"hidden-node-theories", "Print whether a query may refer to hidden nodes.", {"NH"}},
      {"multiple-input-output-theories",
       "Print whether a network may have several inputs and outputs.",
       {"SIO", "MIO"}},
      {"multiple-network-theories",
       "Print whether a query may have several networks.",
       {"SNET", "MENET", "MINET", "MNET"}},
      {"multiple-node-comparison-theories",
       "Print whether a comparison may relate several tensors of a network.",
       {"SNC", "MNC"}},
      {"arithmetic-complexity-theories",
       "Print the kinds of arithmetic that assertions may use.",
       {"BND", "OUTC", "LIN", "POLY"}},
      {"optimised-disjunctive-reasoning",
       "Print whether disjunctions are searched without expanding them.",
       {"true"}},
      {"serialise-assignments",
       "Print whether a counterexample can be written as ONNX tensors.",
       {"false"}}};
  return all;
}

struct SupportsParameters {
  void declare(Declarer& d) {
    d.group("Capabilities");
    for (std::size_t i = 0; i < capabilities().size(); ++i)
      d.flag(capabilities()[i].flag, is_asked.at(i), capabilities()[i].help);
  }

  std::array<bool, 16> is_asked{};
};

Report supports(const Frontend& /*frontend*/, const SupportsParameters& given) {
  const bool lists_all = std::ranges::count(given.is_asked, true) == 0;
  std::vector<std::pair<std::string, std::vector<std::string>>> values;
  Lines lines;
  for (std::size_t i = 0; i < capabilities().size(); ++i) {
    const Capability& one = capabilities()[i];
    if (!lists_all && !given.is_asked.at(i)) continue;
    values.emplace_back(replaced(one.flag, "-", "_"), one.lines);
    lists_all ? lines.say(one.flag, join(one.lines, " ")) : lines.verbatim(join(one.lines, "\n"));
  }
  return {Document::of(values), lines};
}

}  // namespace

JobKind verify_kind() {
  JobKind kind{.help = {"verify",
                        "Prove a property of a model, or a VNN-LIB property of a network, or find "
                        "a counterexample.",
                        "tessera verify prop.vnnlib --network net.onnx --timeout 60"},
               .options = options_of<VerifyParameters>(),
               .make =
                   [](Context& context, Options& options) {
                     return verify_job(context, options.bind<VerifyParameters>());
                   },
               .check =
                   [](Context& context, const Options& options, JobCheck how) {
                     if (how.reads_all) verify_job(context, options.bind<VerifyParameters>());
                   },
               .describe =
                   [](const Document& result) {
                     return prove::audit::is_audit_result(result)
                                ? result.as<prove::audit::AuditResult>().describe()
                                : result.as<prove::verify::VerifyResult>().describe();
                   },
               .scaling = {{"setup", "search"},
                           "",
                           nullptr,
                           [](const Document& result) {
                             return prove::audit::is_audit_result(result)
                                        ? result.as<prove::audit::AuditResult>().work()
                                        : result.as<prove::verify::VerifyResult>().work();
                           }},
               .writes = Written::own};
  kind.is_made_alone = true;
  return kind;
}

Command supports_command() {
  return plain_command(
      {"supports", "Print what verify can read, as VNN-LIB's solver interface asks.",
       "tessera supports --onnx-operators"},
      Runs::on_root, supports);
}

}  // namespace tessera
