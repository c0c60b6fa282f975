// `tessera optimize`: from its files to an objective and its constraints.
#include <fmt/core.h>

#include "commands/stored.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/onnx/read.hpp"
#include "learn/learners.hpp"
#include "prove/column_conditions.hpp"
#include "prove/columns.hpp"
#include "prove/constants.hpp"
#include "prove/optimum/job.hpp"

namespace tessera {
namespace {

using prove::Draft;

struct OptimizeParameters {
  void declare(Declarer& d) {
    d.group("Problem");
    d("problem", problem, "[FILE]",
      "A problem in Ibex's Minibex language, a network in a .onnx file, or a trained model. "
      "Without a file, --minimize or --maximize is the whole formula.")
        .input()
        .linking(onnx_weight_files)
        .argument();
    d("minimize", minimized, "EXPRESSION",
      "The value to minimise, in a formula's variables, or in a model's outputs y0, y1, ... and "
      "its inputs. It replaces a file's own objective.");
    d("maximize", maximized, "EXPRESSION", "The value to maximise.");
    d("where", where, "CONSTRAINT",
      "A constraint that the point must meet. If it is repeated, all the constraints must hold.");
    d("class", class_name, "NAME", "The model must predict this class at the point.");
    d("constants", constants, "DATA", prove::constants_help).input();
    columns.declare(d, true);
    goal.declare(d);
    d.context(context);
  }

  InputContext context;
  std::string problem, minimized, maximized, constants;
  std::vector<std::string> where;
  std::optional<std::string> class_name;
  prove::ColumnChoice columns;
  prove::optimum::OptimumParameters goal;
};

std::unique_ptr<Draft> draft_of_model(const OptimizeParameters& given) {
  static const kernels::Device device;
  const std::shared_ptr<const Model> model = load_model(given.problem, device);
  if (model->is_clustering())
    static_cast<void>(model->enclosure({}, {}));  // which says that it has none
  require(!is_onnx(given.problem) || model->target().is_regression() ||
              read_onnx(given.problem).graph.outputs() > 1,
          "a classifier of one output goes without --class, --fix and --range-of here; fix an "
          "input as in --domain x0=1");
  datasets::Schema schema = model->schema();
  const Domain columns = choose_columns(schema, facts_about({model.get()}, schema, given.columns),
                                        given.columns, prove::Ranging::may_be_unbounded);
  // The enclosure keeps its model alive.
  const std::shared_ptr<const Enclosure> function =
      model->enclosure(columns, prove::in_order(columns.size()));
  if (function->tree_function() == nullptr) {
    prove::require_ranges(columns);
    require(function->graph() != nullptr && given.columns.missing.empty(),
            "optimize takes networks without --allow-missing, trees and Tsetlin machines");
  }
  auto draft =
      std::make_unique<Draft>(std::shared_ptr<const Enclosure>(
                                  function.get(), [function, model](const Enclosure* /*own*/) {}),
                              columns);
  draft->notices = model->remarks();
  if (given.class_name && draft->outputs)
    draft->condition.members.push_back(
        draft->outputs->answers(model->target().class_named(*given.class_name, "--class"), true));
  return draft;
}

std::unique_ptr<Draft> draft_of(const OptimizeParameters& given) {
  const std::string& path = given.problem;
  const bool by_columns = given.class_name || given.columns.is_for_a_model(),
             is_stored = holds_tabular_model(path);
  require(extension_of(path) != ".csv" && extension_of(path) != ".tsv",
          path + " is a table; train a model on it first, or give it as --constants");
  require(given.constants.empty() || (!is_stored && !is_onnx(path)),
          "--constants is for a formula");
  if (is_stored || (by_columns && is_onnx(path))) return draft_of_model(given);
  require(!by_columns,
          "--class, --fix, --range-of and the other options on columns are for a model; fix a "
          "formula's variable as in --domain x=1");
  const Ranges ranges(given.columns.domain);
  if (is_onnx(path)) {
    const Graph graph = read_onnx(path).graph;
    Domain inputs = prove::inputs_of_network(graph.inputs());
    ranges.apply_to(inputs);
    return std::make_unique<Draft>(enclose(graph), inputs);
  }
  std::vector<std::string> texts = given.where;
  texts.push_back(given.minimized + given.maximized);
  auto draft = std::make_unique<Draft>(
      path, ranges, texts, prove::constants_for(given.constants, path, texts, given.context));
  if (const auto named = static_cast<std::ptrdiff_t>(ranges.names().size());
      path.empty() && named > 0 && named < std::ssize(draft->domain))
    draft->notices.push_back(
        "these variables have no range in --domain, and so are unbounded: " +
        some_of(names_of(Domain(draft->domain.begin() + named, draft->domain.end()))));
  return draft;
}

std::unique_ptr<Job> optimize_job(Context& context, const Options& options) {
  const auto given = options.bind<OptimizeParameters>();
  const bool maximises = !given.maximized.empty();
  require(!maximises || given.minimized.empty(), "give --minimize or --maximize, not both");
  const std::string text = given.minimized + given.maximized;
  require(!text.empty() || !given.problem.empty(),
          "give a file to optimise, or a formula as in --minimize 'x^4 - x' --domain=-2:2");
  std::unique_ptr<Draft> draft = draft_of(given);
  draft->formula.fix(draft->domain);
  const auto objective = text.empty()
                             ? draft->objective
                             : draft->read_value(text, maximises ? "--maximize" : "--minimize");
  if (!objective)
    throw InputError(fmt::format("{} has no objective; give --minimize or --maximize{}",
                                 given.problem, draft->model ? ", as in --maximize y0" : ""));
  draft->add(given.where, "--where");
  draft->names.require_all_used();
  if (draft->model && draft->model->tree_function() != nullptr)
    return prove::optimum::make_level_job(context, given.goal, std::move(draft), *objective,
                                          maximises);
  if (draft->outputs)
    draft->condition.visit(
        [&](Condition& leaf, Constraint& /*one*/) { draft->outputs->split_extremes(leaf); });
  draft->condition.visit([&](Condition& /*leaf*/, Constraint& one) {
    prove::widen_between_integers(one, draft->formula, draft->domain);
  });
  return prove::optimum::make_optimum_job(context, given.goal, *draft, *objective, maximises);
}

}  // namespace

JobKind optimize_kind() {
  using Result = prove::optimum::OptimumResult;
  return {.help = {"optimize",
                   "Enclose the global minimum or maximum of a formula or of a model's output.",
                   "tessera optimize net.onnx --domain=-1:1 --maximize y0"},
          .options = options_of<OptimizeParameters>(),
          .make = [](Context& context, Options& options) { return optimize_job(context, options); },
          .check = [](Context& context, const Options& options,
                      JobCheck /*how*/) { optimize_job(context, options); },
          .describe = [](const Document& result) { return result.as<Result>().describe(); },
          .scaling = {{"setup", "search"},
                      "",
                      nullptr,
                      [](const Document& result) { return result.as<Result>().work(); }},
          .check_goal = [](const Options& /*options*/, const Document& /*state*/) {},
          .is_made_alone = true};
}

}  // namespace tessera
