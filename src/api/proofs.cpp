// `tessera invert` and `tessera compare`: from their files and options to a problem.
#include "api/proofs.hpp"

#include <fmt/core.h>

#include <numeric>

#include "api/columns.hpp"
#include "api/models.hpp"
#include "core/files.hpp"
#include "datasets/write.hpp"
#include "onnx/read.hpp"
#include "sivia/invert.hpp"
#include "sivia/result.hpp"

namespace tessera {
namespace {

using sivia::Problem;

// Each rank reads the table by itself, so that this is not collective.
Ranges known_ranges(const Model& model, const Options& options) {
  if (!options.has("range-of")) return model.ranges();
  Cluster alone;
  datasets::Reading reading;
  reading.loans = options.loans();
  reading.drops_label = true;
  return ranges_of({alone},
                   datasets::Table({alone}, options.text("range-of"), reading, &model.schema()));
}

// An exported network also has its table's names, which often are x1, x2, ...
void tell_other_names(const std::string& path, const Options& options, Problem& problem) {
  const std::string typed = options.text_or("domain") + join(options.texts("where"), " ");
  const auto is_typed = [&](const Variable& input) {
    return typed.find(input.name) != std::string::npos;
  };
  if (std::ranges::none_of(problem.inputs, is_typed) || read_onnx_note(path).empty()) return;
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

Problem inversion_of(const Options& options) {
  const std::string path = options.text_or("problem");
  const bool by_columns = options.has("class") || options.has("fix") || options.has("range-of");
  const bool is_stored =
      datasets::names_hdf5(path) ||
      (!path.empty() && !is_pipe(path) && extension_of(path) != ".onnx" &&
       std::filesystem::is_regular_file(path) && !store::kind_of_file(path).empty());
  if (extension_of(path) == ".csv" || extension_of(path) == ".tsv")
    throw InputError(path + " is a table; train a model on it first, as with tessera train tree");
  if (!is_stored && !by_columns) {
    Problem problem = sivia::load_problem(path, options.text_or("domain"), options.texts("where"),
                                          options.text_or("property"));
    if (extension_of(path) == ".onnx") tell_other_names(path, options, problem);
    return problem;
  }
  if (!is_stored && extension_of(path) != ".onnx")
    throw InputError(
        "--class, --fix and --range-of are for a model; fix a formula's variable as in --domain "
        "x=1");
  if (options.has("property"))
    throw InputError(
        "--property goes with an ONNX network alone, without --class, --fix or --range-of");
  const std::shared_ptr<const Model> model = load_model(path, plain_device());
  const datasets::Target& target = model->target();
  if (model->is_clustering())
    static_cast<void>(model->enclosure({}));  // which says that it has none
  if (!options.has("class") && !options.has("where"))
    throw InputError(target.is_regression()
                         ? "say which values, as in --where 'y0 >= 10'"
                         : "give --class, one of " + some_of(target.classes) + ", or --where");
  // Its one output stands for two classes here, so y0 would not be the file's.
  if (!is_stored && options.has("where") && !target.is_regression() &&
      read_onnx(path).outputs() == 1)
    throw InputError(
        "on a network of one logistic output, --where goes without --class, --fix and --range-of; "
        "fix an input as in --domain x0=1");
  const Domain columns = choose_columns(model->schema(), known_ranges(*model, options), options);
  Problem problem = sivia::model_problem(
      model->enclosure(columns), columns,
      options.has("class") ? std::optional(target.class_named(options.text("class"), "--class"))
                           : std::nullopt,
      options.texts("where"));
  problem.owners = {model};
  return problem;
}

// By name; or in order, for a network that has only numbers for them.
std::vector<int> match_classes(const std::array<std::string, 2>& paths,
                               const datasets::Target& first, const datasets::Target& second,
                               std::vector<std::string>& notices) {
  std::vector<int> found;
  for (const std::string& name : first.classes) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(second.classes, name) - second.classes.begin());
    found.push_back(place < second.classes.size() ? static_cast<int>(place) : -1);
  }
  const auto is_bare = [&](int i, const datasets::Target& target) {
    return extension_of(paths.at(i)) == ".onnx" && !target.is_regression() &&
           target.classes[0] == "0";
  };
  if (first.classes != second.classes && first.classes.size() == second.classes.size() &&
      (is_bare(0, first) || is_bare(1, second))) {
    std::iota(found.begin(), found.end(), 0);
    notices.push_back(fmt::format("the classes are matched in order: {} with {}",
                                  some_of(first.classes), some_of(second.classes)));
  }
  if (first.is_regression() != second.is_regression() ||
      (!found.empty() && std::ranges::max(found) < 0)) {
    const auto told = [](const datasets::Target& target) {
      return target.is_regression() ? "a number" : "one of " + some_of(target.classes);
    };
    throw InputError(fmt::format("{} gives {}, but {} gives {}; they have no answer in common",
                                 paths[0], told(first), paths[1], told(second)));
  }
  return found;
}

Problem comparison_of(const Options& options) {
  const std::array paths{options.text("first"), options.text("second")};
  const std::array<std::shared_ptr<const Model>, 2> models{load_model(paths[0], plain_device()),
                                                           load_model(paths[1], plain_device())};
  // The columns go by the names of a model that has some.
  const int lead =
      !models[0]->schema().named && (models[1]->schema().named || extension_of(paths[0]) == ".onnx")
          ? 1
          : 0;
  const datasets::Schema& schema = models.at(lead)->schema();
  const auto own_columns = [&](int i, const Domain& columns) {
    return columns_for(*models.at(i), paths.at(i), columns, schema, paths.at(lead));
  };
  Domain names;
  for (const datasets::Column& column : schema.features) names.push_back(unbounded(column.name));
  own_columns(1 - lead, names);  // to tell of different inputs first
  const Ranges ranges = known_ranges(*models.at(lead), options);
  const Domain columns =
      choose_columns(schema, ranges.empty() ? models.at(1 - lead)->ranges() : ranges, options);

  std::vector<std::string> notices;
  const std::vector<int> counterparts =
      match_classes(paths, models[0]->target(), models[1]->target(), notices);
  if (counterparts.empty() != options.has("tolerance"))
    throw InputError(
        counterparts.empty()
            ? "these models predict numbers; say with --tolerance how far they may differ"
            : "--tolerance is for models that predict numbers");
  const double tolerance = counterparts.empty() ? options.real("tolerance") : 0;
  if (tolerance < 0) throw InputError("--tolerance must be 0 or more");
  Problem problem = sivia::disagreement(models[0]->enclosure(own_columns(0, columns)),
                                        models[1]->enclosure(own_columns(1, columns)), columns,
                                        counterparts, tolerance);
  problem.owners = {models[0], models[1]};
  problem.notices.insert(problem.notices.end(), notices.begin(), notices.end());
  return problem;
}

template <Problem (*ProblemOf)(const Options&)>
JobKind kind_for(std::string command, std::string summary, std::string example,
                 std::vector<Option> (*options)()) {
  return {std::move(command),
          std::move(summary),
          std::move(example),
          options,
          [](Context& context, const Options& given) -> std::unique_ptr<Job> {
            return sivia::make_inversion(context, given, ProblemOf(given));
          },
          sivia::describe_result,
          [](Context& /*context*/, const Options& given, bool /*reads_all*/) {
            static_cast<void>(sivia::Settings(given, ProblemOf(given)));
          },
          {{"setup", "search", "store"},
           "the boxes, by a tighter goal",
           [](Options& given, int factor) { sivia::enlarge(given, ProblemOf(given), factor); },
           [](const Json& result) { return Scaling::Work{result.at("boxes_evaluated")}; }}};
}

std::vector<Option> compare_options() {
  using enum OptionType;
  std::vector<Option> options = joined(
      {{positional("first", input, "MODEL", "a trained model, or an ONNX network"),
        positional("second", input, "OTHER", "another, of the same columns"),
        {"domain", text, "[NAME=]LO:HI[,...]",
         "one range for all columns, one for each, or some by name"},
        {"tolerance", real, "D",
         "models that predict numbers disagree where they differ by more than this"},
        {"verdict", flag, "",
         "go on until they are proved to agree everywhere, or a point is found where they do not"},
        {"from", input, "PAVING", "refine this stored paving of the same comparison"}},
       column_choices(true),
       sivia::search_options()});
  std::ranges::find(options, "list", &Option::name)->fallback = "5";
  return options;
}

}  // namespace

const kernels::Device& plain_device() {
  static const kernels::Device device;
  return device;
}

JobKind invert_kind() {
  return kind_for<inversion_of>(
      "invert", "Prove where a formula or a model takes given values",
      "tessera invert net.onnx --domain=-1:1 --where 'y0 >= 0.8' --gap 1e-3 -o net.h5", [] {
        return joined(
            {sivia::problem_options(),
             {{"class", OptionType::text, "NAME", "the set is where the model gives this class"}},
             column_choices(true),
             sivia::search_options()});
      });
}

JobKind compare_kind() {
  JobKind kind = kind_for<comparison_of>(
      "compare", "Prove on how much of a domain two models disagree, and where",
      "tessera compare net.h5 tree.h5 --gap 0.01", compare_options);
  kind.describe = sivia::describe_comparison;
  return kind;
}

}  // namespace tessera
