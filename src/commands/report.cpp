// `tessera report`: what a page says of a model, a memory, a paving or a scaling study.
#include "core/page.hpp"

#include <fmt/core.h>

#include "commands/stored.hpp"
#include "commands/study_summary.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/onnx/read.hpp"
#include "formats/trees/import.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/record.hpp"
#include "jobs/sweep_result.hpp"
#include "learn/evaluate.hpp"
#include "learn/learners.hpp"
#include "learn/validation.hpp"
#include "mpi/node.hpp"
#include "prove/slice.hpp"
#include "report/draw.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_columns = 100;
constexpr std::size_t max_alike = 30;  // columns in a row, before one line stands for them
constexpr std::size_t max_planes = 3;

struct ReportParameters {
  void declare(Declarer& d) {
    d.group("Files");
    d("file", file, "FILE",
      "A model, a memory, a paving, a checkpoint folder, or a scaling study's folder.")
        .input()
        .argument();
    d("output", output, "FILE",
      "The HTML file to write. By default it lies beside the input, or in it if it is a folder.")
        .output();
    d.group("Models");
    d("top", top, "N",
      "Number of rules to show for each class, or of symbols for each cluster of a clique network. "
      "0 shows all.")
        .at_least(0);
    d("test", test, "FILE",
      "Show the model's metrics and errors on this table, in place of those that it has kept from "
      "training.")
        .input();
    d("depth", depth, "N", "Number of levels of a tree to draw.");
    d("image", image, "WxH",
      "The width and height of a Hopfield network's patterns. The default is a square.");
    slice.declare(d);
    d.context(context);
  }

  std::string file, output, image;
  std::size_t top = 10;
  int depth = 4;
  prove::SliceParameters slice;
  std::string test = {};
  InputContext context = {};
};

std::string listed(const Json& value) {
  std::vector<std::string> parts;
  for (const Json& one : value)
    parts.push_back(one.is_string() ? one.get<std::string>() : one.dump());
  return join(parts, ", ");
}

Page::Section job_section(const Json& stored) {
  const std::vector<Option> declared = kind_of(stored).options;
  const Json record = portable_record(stored, declared);  // Tessera 0.1.0 stored whole paths
  Page::Table inputs{{"input", "file", "hash of its content"}};
  Page::Table settings{{"option", "value", "meaning"}};
  const std::vector<Option> of_reading = options_of<datasets::Reading>();
  for (const Option& option : declared) {
    if (!record.at("options").contains(option.name)) continue;
    const std::string value = listed(record.at("options").at(option.name));
    if (option.is_input()) {
      const Json hash = record.at("inputs").value(option.name, Json());
      inputs.rows.push_back(
          {option.name, value, hash.is_null() ? "none, of a pipe" : listed(hash)});
    } else if (option.defines_job &&
               (value != option.default_text() ||
                std::ranges::count(of_reading, option.name, &Option::name) == 0)) {
      settings.rows.push_back({option.name, value, option.help});
    }
  }
  Page::Section section{"What was run", {Page::Command{command_line(record, declared)}}};
  for (const Page::Table& table : {inputs, settings}) {
    if (!table.rows.empty()) section.parts.emplace_back(table);
  }
  return section;
}

std::string one_of(std::vector<std::string> names) {
  for (std::string& name : names) {
    if (name.find(',') != std::string::npos) name = quoted_text(name);
  }
  return "one of " + some_of(names);
}

std::string content_of(const datasets::Column& column) {
  if (column.kind == datasets::Column::Kind::number)
    return column.type_name() + "s" + (column.unit.empty() ? "" : ", in " + column.unit);
  return column.categories.empty() ? "codes of categories" : one_of(column.categories);
}

Page::Section columns_section(const datasets::Schema& schema, const datasets::Target* target) {
  Page::Table table{{"column", "holds"}};
  auto column = schema.features.begin();
  while (column != schema.features.end() && table.rows.size() < max_columns) {
    const std::string content = content_of(*column);
    const auto unlike = std::find_if(column, schema.features.end(),
                                     [&](const auto& next) { return content_of(next) != content; });
    if (const std::size_t alike = unlike - column; alike > max_alike) {
      table.rows.push_back(
          {fmt::format("{} to {} ({})", column->name, unlike[-1].name, counted(alike, "column")),
           content});
      column = unlike;
    } else {
      table.rows.push_back({column++->name, content});
    }
  }
  if (column != schema.features.end())
    table.rows.push_back({"...", counted(schema.features.end() - column, "more column")});
  if (schema.label && target != nullptr)
    table.rows.push_back({schema.label->name, target->is_regression()
                                                  ? fmt::format("the label: from {:g} to {:g}",
                                                                target->least, target->most)
                                                  : "the label: " + one_of(target->classes)});
  return {"Columns", {table}};
}

// What `make` gives; or where the file has no such thing, the reason that its own command gives.
template <class Make>
Page::Part or_reason(const Make& make) {
  try {
    return make();
  } catch (const InputError& error) {
    return Page::Note{error.what()};
  }
}

Page::Section test_section(Model& model, const ReportParameters& given) {
  require(!model.is_clustering(), "--test is for a model that has learnt from labels");
  Cluster alone;
  datasets::Reading reading;
  reading.borrowed_inputs = given.context.borrowed_inputs;
  const datasets::Table table({alone}, given.test, reading, &model.schema());
  table.require_labels();
  require_same_axes(model, table);
  model.name_classes({alone}, table);
  Measured found =
      measure_sets(alone, model, std::array{RowSet{table}}, positive_class(model.target(), ""));
  require(found.sets[0].rows() > 0, "no row of " + given.test + " has a label");
  Evaluation result = found.sets[0].evaluation();
  result.confusion.reset();
  result.unseen_labels = found.unseen_labels;
  Page::Section section =
      found.sets[0].diagnostics().section(model.target().classes, file_name_of(given.test));
  section.parts.insert(section.parts.begin(), Page::Rules{result.describe()});
  return section;
}

void add_errors(Model& model, const StoredSummary& file, const ReportParameters& given,
                Page& page) {
  if (!given.test.empty()) return page.sections.push_back(test_section(model, given));
  if (file.result.is_null() || !file.result.json().contains("diagnostics")) return;
  const auto scores = file.result.as<Scores>();
  page.sections.push_back(scores.diagnostics.value().section(
      model.target().classes, fmt::format("the {} rows", name_of(headline_set(scores.values)))));
}

void add_model(const fs::path& path, const StoredSummary& file, const ReportParameters& given,
               Page& page) {
  const kernels::Device device;
  const auto model = load_model(path, device);
  add_errors(*model, file, given, page);
  Page::Section plots{"Plots"};
  const int depth = std::min(given.depth, 1000);
  if (auto diagram = model->diagram(depth)) plots.parts.emplace_back(std::move(*diagram));
  if (auto gallery = model->gallery()) plots.parts.emplace_back(std::move(*gallery));
  if (auto curve = model->learning_curve()) plots.parts.emplace_back(std::move(*curve));
  const Question question{std::nullopt, given.top};
  page.sections.insert(
      page.sections.end(),
      {plots,
       {"Rules", {or_reason([&] { return Page::Rules{model->explain(question).lines}; })}},
       columns_section(model->schema(), model->is_clustering() ? nullptr : &model->target())});
}

void add_memory(Memory& memory, const ReportParameters& given, Page& page) {
  if (memory.holds_symbols()) {
    page.sections.push_back({"Contents", {Page::Rules{memory.explain(given.top).lines}}});
    return;
  }
  const kernels::Device device;
  memory.load(device);
  const auto gallery = [&] { return memory.gallery(given.image, nullptr); };
  page.sections.push_back({"Patterns", {!given.image.empty() ? gallery() : or_reason(gallery)}});
  page.sections.push_back(columns_section(memory.schema(), nullptr));
}

// Of the views that the user has not chosen, those in one colour show nothing.
void add_maps(const prove::PavingReader& paving, const prove::SliceParameters& given,
              Page::Section& plots) {
  const std::optional<prove::Problem> problem = problem_in(paving);
  Cluster alone;
  std::vector<RegionMap> maps;
  for (const prove::SliceParameters& view :
       paving.domain().size() <= 2 || !changed_flags(given).empty()
           ? std::vector{given}
           : prove::telling_views(paving, max_planes))
    maps.push_back(prove::slice_paving(paving, problem, view, fair_threads(alone)));
  const auto plain = std::ranges::stable_partition(maps, [](const RegionMap& map) {
    return std::ranges::adjacent_find(map.cells, std::not_equal_to()) != map.cells.end();
  });
  const std::size_t shown = std::max<std::size_t>(maps.size() - plain.size(), 1);
  for (RegionMap& map : std::span(maps).first(shown)) plots.parts.emplace_back(std::move(map));
  if (shown < maps.size())
    plots.parts.emplace_back(
        Page::Note{"Slices and projections of a single colour are left out. The options --axes, "
                   "--at and --project choose any other view."});
}

void add_paving(const fs::path& path, const ReportParameters& given, Page& page) {
  const prove::PavingReader paving(path);
  Page::Table variables{{"variable", "from", "to"}};
  for (const Variable& variable : paving.domain())
    variables.rows.push_back({variable.name, fmt::format("{:.14g}", variable.lower.lo + 0.0),
                              fmt::format("{:.14g}", variable.upper.hi + 0.0)});
  Page::Section plots{"Plots"};
  Page::Section domain{"Domain", {variables}};
  if (paving.boxes() == 0) {
    plots.parts.emplace_back(Page::Note{"None, as --store none kept the bounds and no boxes."});
  } else {
    plots.parts.emplace_back(
        Page::Note{"Inner boxes are proved to lie in the set, and outer boxes outside it. The "
                   "volume's bounds also count the parts of boundary boxes that are proved."});
    add_maps(paving, given.slice, plots);
    domain.parts.insert(
        domain.parts.end(),
        {Page::Note{"The set reaches as far as its inner hull, and no further than its outer."},
         Page::Facts{describe_hulls(paving).lines}});
  }
  page.sections.insert(page.sections.end(), {plots, domain});
}

bool has_page(const fs::path& path) {
  const std::string kind = store::kind_of_file(path);
  return kind == prove::paving_format.kind || is_model_kind(kind) ||
         (!kind.empty() && open_memory(path) != nullptr);
}

Page page_of_file(const fs::path& path, const ReportParameters& given) {
  if (!is_onnx(path) && !holds_foreign_trees(path) && fs::is_regular_file(path) && !has_page(path))
    throw InputError(path.string() +
                     " is not a model, a memory, a paving or a scaling study; try tessera info");
  const StoredSummary file(path);
  Page page{file_name_of(path), file.title, {{"Result", {Page::Facts{file.findings}}}}};
  if (!file.domain.empty()) {
    add_paving(path, given, page);
  } else {
    refuse_flags(changed_flags(given.slice), "is for a paving");
    const auto memory = open_memory(path);
    memory ? add_memory(*memory, given, page) : add_model(path, file, given, page);
  }
  if (file.job.json().contains("sweep"))
    page.sections.push_back(Document(file.job.json()["sweep"]).as<SweepResult>().section());
  if (!file.job.is_null()) page.sections.push_back(job_section(file.job.json()));
  return page;
}

Page page_of_checkpoint(const fs::path& folder, const ReportParameters& given) {
  refuse_flags(changed_flags(given.slice), "is for a paving");
  Lines facts = describe_checkpoint(folder).lines;
  std::erase_if(facts.all,
                [](const auto& line) { return line.label == "job" || line.label == "running"; });
  const Manifest manifest = newest_manifest(folder);
  return {folder.filename(),
          "checkpoint folder",
          {{"Result so far", {Page::Facts{facts}}},
           manifest.result.json().contains("trials")
               ? manifest.result.as<SweepResult>().section()
               : Page::Section{"Plots", {or_reason([&] { return gap_chart(folder); })}},
           job_section(manifest.record)}};
}

StudySummary read_summary(const fs::path& folder) {
  if (!fs::exists(folder / "study.json"))
    throw InputError(folder.string() + " holds no scaling study and no checkpoint");
  const char* file_name = StudySummary::file_name;
  const std::string cure = "give its tessera scale command again, with --collect";
  if (!fs::exists(folder / file_name))
    throw InputError(fmt::format("{} has no {} yet; {}", folder.string(), file_name, cure));
  try {
    auto summary = Document::parse(read_file(folder / file_name)).as<StudySummary>();
    if (!summary.runs.empty()) {
      static_cast<void>(summary.study());
      return summary;
    }
  } catch (const Json::exception&) {  // It is reported below.
  }
  throw InputError(fmt::format("{} is damaged; {}", (folder / file_name).string(), cure));
}

Page page_of_study(const fs::path& folder) {
  const StudySummary summary = read_summary(folder);
  const Study study = summary.study();
  const StudyResult result = study.result(summary.outlook);
  Page::Table times{{"ranks", "size", "work", "runs", "seconds", "least", "most", "speed-up",
                     "efficiency", "sent"},
                    {},
                    true};
  Page::Table phases{{"ranks", "size"}, {}, true};
  phases.header.insert(phases.header.end(), result.phases.begin(), result.phases.end());
  const auto seconds = [](double time) { return fmt::format("{:.3f}", time); };
  for (const StudyPoint& point : result.points) {
    const std::string ranks = std::to_string(point.ranks), size = std::to_string(point.size);
    const StudyPoint::Spread& total = point.running();
    times.rows.push_back({ranks, size, fmt::format("{:.3g}", point.work),
                          std::to_string(point.runs), seconds(total.median), seconds(total.least),
                          seconds(total.most), fmt::format("{:.2f}", point.speed_up),
                          fmt::format("{:.0f}%", 100 * point.efficiency),
                          format_size(static_cast<double>(point.first_run.bytes_sent))});
    phases.rows.push_back({ranks, size});
    for (const std::string& phase : result.phases)
      phases.rows.back().push_back(seconds(point.seconds.at(phase).median));
  }
  return {folder.filename(),
          summary.title,
          {{"Result", {times, Page::Note{"Median seconds by phase:"}, phases}},
           {"Findings", {Page::Facts{result.findings()}}},
           {"Plots", {study.chart(summary.title)}},
           job_section(summary.job.json())}};
}

// The study's folder, if the path is that or one of the files that sum it up.
std::optional<fs::path> study_at(const fs::path& path) {
  if (fs::is_directory(path)) return fs::canonical(path);
  const fs::path folder = fs::absolute(path).parent_path();
  const bool sums_up = path.filename() == "study.json" || path.stem() == "scaling";
  return sums_up && extension_of(path) != ".h5" && fs::exists(folder / "study.json")
             ? std::optional(fs::canonical(folder))
             : std::nullopt;
}

// Returns the flags that were given for parts that the page does not have.
std::vector<std::string> idle_on(const Page& page, const ReportParameters& given) {
  const ReportParameters usual;
  ReportParameters idle{"", "", given.image, given.top, given.depth, {}, given.test};
  for (const Page::Section& section : page.sections) {
    if (section.heading == "Patterns") idle.image = usual.image;
    if (section.heading.starts_with("Errors")) idle.test = usual.test;
    for (const auto& part : section.parts) {
      if (std::holds_alternative<Page::Rules>(part)) idle.top = usual.top;
      if (std::holds_alternative<Diagram>(part)) idle.depth = usual.depth;
    }
  }
  return changed_flags(idle);
}

Report write_page(const Frontend& frontend, const ReportParameters& given) {
  const std::optional<fs::path> study = study_at(given.file);
  const std::string output = output_beside(
      frontend, given.file,
      study && given.output.empty() ? (*study / "report.html").string() : given.output,
      {".html", ".htm"}, "max-width: 76rem; color: #1d2733");
  const Page page = study && has_checkpoint(*study) ? page_of_checkpoint(*study, given)
                    : study                         ? page_of_study(*study)
                                                    : page_of_file(given.file, given);
  frontend.tell(idle_notices(idle_on(page, given), "on this file's page"));
  store::write_file(output, report::to_html(page));
  return wrote("file", "wrote", output);
}

}  // namespace

Command report_command() {
  return plain_command({"report",
                        "Write one self-contained HTML page about a model, a paving, a running "
                        "proof or a scaling study.",
                        "tessera report tree.h5 -o tree.html"},
                       Runs::on_stored_file, write_page);
}

}  // namespace tessera
