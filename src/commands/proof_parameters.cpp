#include "commands/proof_parameters.hpp"

#include <fmt/core.h>

#include "commands/stored.hpp"
#include "core/blanks.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/onnx/read.hpp"
#include "learn/learners.hpp"
#include "prove/constants.hpp"
#include "prove/draft.hpp"
#include "prove/projection.hpp"

namespace tessera {
namespace {

using prove::Problem;

// Enclosures are made without a GPU, whichever device the job then uses.
const kernels::Device& plain_device() {
  static const kernels::Device device;
  return device;
}

// An exported network also has its table's names, which often are x1, x2, ...
void tell_other_names(const std::string& path, const InvertParameters& given, Problem& problem) {
  const std::string typed = given.columns.domain + join(given.where, " ");
  const auto is_typed = [&](const Variable& input) {
    return typed.find(input.name) != std::string::npos;
  };
  if (std::ranges::none_of(problem.inputs, is_typed) || read_onnx(path).note.empty()) return;
  const auto columns = names_of(load_model(path, plain_device())->schema().features);
  const auto is_elsewhere = [&](const Variable& input) {
    const auto column = std::ranges::find(columns, input.name);
    return column != columns.end() && column - columns.begin() != &input - problem.inputs.data();
  };
  if (std::ranges::any_of(problem.inputs, is_elsewhere))
    problem.notices.push_back(fmt::format(
        "{}: its inputs count from x0 here, so x0 is the table's {}; the table's names hold with "
        "--class, --fix or --range-of, and in the model's own file",
        path, quoted_text(columns[0])));
}

// The table of a distribution gives the ranges too.
template <class Parameters>
prove::ColumnChoice columns_of(const Parameters& given) {
  prove::ColumnChoice choice = given.columns;
  if (choice.range_table.empty()) choice.range_table = given.distribution.table;
  return choice;
}

prove::Event plain_event(const InvertParameters& given) {
  const prove::Where whole = where_of(given);
  require(!given.distribution.is_given() || given.problem.empty() || !is_pipe(given.problem),
          "with a distribution the problem is read more than once, so it cannot come from a pipe");
  const auto problem_of = [given, whole](const prove::Part& part) {
    prove::Where where = whole;
    where.part = part;
    Problem problem =
        prove::load_problem(given.problem, given.columns.domain, where, given.property);
    if (is_onnx(given.problem)) tell_other_names(given.problem, given, problem);
    return problem;
  };
  const auto variables = [given, whole] {
    const Ranges ranges(given.columns.domain);
    if (!is_onnx(given.problem))
      return prove::Draft(given.problem, ranges, whole.texts(), whole.constants).domain;
    Domain inputs = prove::inputs_of_network(read_onnx(given.problem).graph.inputs());
    ranges.apply_to(inputs);
    return inputs;
  };
  return {problem_of, variables};
}

prove::Event unprojected_event(const InvertParameters& given) {
  const std::string path = given.problem;
  const bool by_columns = given.class_name || given.columns.is_for_a_model() ||
                          (is_onnx(path) && !given.distribution.table.empty());
  const bool is_stored = holds_tabular_model(path);
  if (extension_of(path) == ".csv" || extension_of(path) == ".tsv")
    throw InputError(path + " is a table; train a model on it first, as with tessera train tree");
  require(given.constants.empty() || (!is_stored && !is_onnx(path)),
          "--constants is for a formula");
  if (!is_stored && !by_columns) return plain_event(given);
  if (!is_stored && !is_onnx(path))
    throw InputError(
        "--class, --fix, --range-of and the other options on columns are for a model; fix a "
        "formula's variable as in --domain "
        "x=1");
  if (!given.property.empty())
    throw InputError(
        "--property goes with an ONNX network alone, without --class, --fix or --range-of");
  const std::shared_ptr<const Model> model = load_model(path, plain_device());
  const datasets::Target& target = model->target();
  if (model->is_clustering())
    static_cast<void>(model->enclosure({}, {}));  // which says that it has none
  if (!given.class_name && given.where.empty())
    throw InputError(target.is_regression()
                         ? "say which values, as in --where 'y0 >= 10'"
                         : "give --class, one of " + some_of(target.classes) + ", or --where");
  // Its one output stands for two classes here, so y0 would not be the file's.
  if (!is_stored && !given.where.empty() && !target.is_regression() &&
      read_onnx(path).graph.outputs() == 1)
    throw InputError(
        "on a classifier of one output, --where goes without --class, --fix and --range-of; "
        "fix an input as in --domain x0=1");
  if (given.class_name) refuse_threshold(*model, "--class");
  const prove::ColumnChoice choice = columns_of(given);
  const prove::Facts facts = facts_about({model.get()}, model->schema(), choice);
  const std::optional<int> answer =
      given.class_name ? std::optional(target.class_named(*given.class_name, "--class"))
                       : std::nullopt;
  const auto columns_under = [=](prove::Ranging ranging, const Component* distribution) {
    datasets::Schema schema = model->schema();
    return choose_columns(schema, facts, choice, ranging, distribution);
  };
  const auto problem_of = [=](const prove::Part& part) {
    const Domain columns = columns_under(prove::Ranging::bounded, part.distribution);
    Problem problem =
        prove::model_problem(model->enclosure(columns, prove::in_order(columns.size())), columns,
                             answer, {given.where, given.context.is_first_revision, part});
    problem.owners.push_back(model);
    std::ranges::copy(model->remarks(), std::back_inserter(problem.notices));
    return problem;
  };
  return {problem_of, std::bind_front(columns_under, prove::Ranging::may_be_unbounded, nullptr),
          model->schema()};
}

}  // namespace

void InvertParameters::declare(Declarer& d) {
  d.group("Problem");
  d("problem", problem, "[FILE]",
    "A constraint system in Ibex's Minibex language, a network in a .onnx file, or a trained "
    "model. Without a file, --where is the whole formula.")
      .input()
      .linking(onnx_weight_files)
      .argument();
  d("where", where, "CONSTRAINT",
    "A constraint that defines the set, on a formula's variables, or on a model's outputs y0, "
    "y1, ... and its inputs. Those are x0, x1, ... in an ONNX file, and the table's columns in a "
    "trained model. It may use 'and' and 'or'. If it is repeated, all the constraints must "
    "hold.");
  d("class", class_name, "NAME", "The set is where the model predicts this class.");
  d("property", property, "FILE",
    "Verify a network against this VNN-LIB file, which gives the domain and the set of "
    "counterexamples. It implies --verdict.")
      .input();
  d("constants", constants, "DATA", prove::constants_help).input();
  d("exists", exists, "NAMES",
    "Project the set: pave the other variables' values for which the condition holds with some "
    "values of these. Give names with commas between them.");
  d("forall", forall, "NAMES",
    "Pave the other variables' values for which the condition holds with all values of these. "
    "Give names with commas between them.");
  columns.declare(d, true);
  distribution.declare(d, true);
  search.declare(d);
  d.context(context);
}

void CompareParameters::declare(Declarer& d) {
  d.group("Problem");
  d("first", first, "MODEL", "A trained model, or an ONNX network.")
      .input()
      .linking(onnx_weight_files)
      .argument();
  d("second", second, "OTHER",
    "Another model with the same columns. The set is where the two predict differently.")
      .input()
      .linking(onnx_weight_files)
      .argument();
  d("tolerance", tolerance, "D",
    "Two regression models disagree where their predictions differ by more than D. They require "
    "it.")
      .at_least(0);
  columns.declare(d, true);
  distribution.declare(d, true);
  search.declare(d);
}

void InvertParameters::enlarge(int factor) { search.enlarge(problem_of(*this), factor); }
void CompareParameters::enlarge(int factor) { search.enlarge(problem_of(*this), factor); }

prove::NamedModel named_model(const std::string& path) {
  prove::NamedModel named{path, load_model(path, plain_device())};
  refuse_threshold(*named.model, path + ": this command");
  return named;
}

prove::Where where_of(const InvertParameters& given) {
  prove::Where where{
      given.where, given.context.is_first_revision, {}, {}, given.distribution.given};
  std::ranges::copy(given.distribution.versus, std::back_inserter(where.others));
  where.constants =
      prove::constants_for(given.constants, given.problem, where.texts(), given.context);
  return where;
}

prove::Event event_of(const InvertParameters& given) {
  require(given.exists.empty() || given.forall.empty(),
          "--exists and --forall do not go together, as their order would matter");
  prove::Event event = unprojected_event(given);
  const bool is_universal = !given.forall.empty();
  for (const std::string& list : is_universal ? given.forall : given.exists) {
    // A column's name may hold a comma.
    const bool is_name =
        event.schema && std::ranges::count(names_of(event.schema->features), list) > 0;
    for (const std::string& name : is_name ? std::vector{list} : split(list, ','))
      event.quantified.emplace_back(trimmed(name));
  }
  if (event.quantified.empty()) return event;
  event.problem = [whole = event.problem, names = event.quantified,
                   is_universal](const prove::Part& part) {
    return prove::projected(whole(part), names, is_universal);
  };
  return event;
}

prove::Event event_of(const CompareParameters& given) {
  const prove::NamedModel first = named_model(given.first);
  return prove::comparison_of(first, named_model(given.second), columns_of(given), given.tolerance);
}

}  // namespace tessera
