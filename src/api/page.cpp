// `tessera report`: what a page says of a model, a memory, a paving or a scaling study.
#include "core/page.hpp"

#include <fmt/core.h>

#include <set>
#include "api/memories.hpp"
#include "api/models.hpp"
#include "api/pavings.hpp"
#include "api/study_summary.hpp"
#include "core/files.hpp"
#include "core/idle.hpp"
#include "core/text.hpp"
#include "jobs/record.hpp"
#include "report/draw.hpp"
#include "sivia/paving.hpp"
#include "sivia/slice.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t most_columns = 100;
constexpr std::size_t most_alike = 30;  // columns in a row, before one line stands for them
constexpr std::size_t most_planes = 3;

std::string listed(const Json& value) {
  std::vector<std::string> parts;
  for (const Json& one : value)
    parts.push_back(one.is_string() ? one.get<std::string>() : one.dump());
  return join(parts, ", ");
}

Page::Section job_section(const Json& stored) {
  const std::vector<Option> declared = kind_of(stored).options();
  const Json record = portable_record(stored, declared);  // Tessera 0.1.0 stored whole paths
  Page::Table inputs{{"input", "file", "hash of its content"}};
  Page::Table settings{{"option", "value", "meaning"}};
  const std::vector<Option> of_reading = datasets::format_options();
  for (const Option& option : declared) {
    if (!record.at("options").contains(option.name)) continue;
    const std::string value = listed(record.at("options").at(option.name));
    if (option.is_input()) {
      const Json hash = record.at("inputs").value(option.name, Json());
      inputs.rows.push_back(
          {option.name, value, hash.is_null() ? "none, of a pipe" : listed(hash)});
    } else if (option.defines_job &&
               (value != option.fallback ||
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

std::string content_of(const datasets::Column& column) {
  if (column.kind == datasets::Column::Kind::number)
    return column.type_name() + "s" + (column.unit.empty() ? "" : ", in " + column.unit);
  return column.categories.empty() ? "codes of categories" : "one of " + some_of(column.categories);
}

Page::Section columns_section(const datasets::Schema& schema, const datasets::Target* target) {
  Page::Table table{{"column", "holds"}};
  auto column = schema.features.begin();
  while (column != schema.features.end() && table.rows.size() < most_columns) {
    const std::string content = content_of(*column);
    const auto unlike = std::find_if(column, schema.features.end(),
                                     [&](const auto& next) { return content_of(next) != content; });
    if (const std::size_t alike = unlike - column; alike > most_alike) {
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
    table.rows.push_back(
        {schema.label->name,
         target->is_regression()
             ? fmt::format("the label: from {:g} to {:g}", target->least, target->most)
             : "the label: one of " + some_of(target->classes)});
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

void add_model(const fs::path& path, const Options& options, Page& page) {
  const kernels::Device device;
  const auto model = load_model(path, device);
  Page::Section plots{"Plots"};
  const int depth = static_cast<int>(std::min<std::int64_t>(options.integer("depth"), 1000));
  if (auto diagram = model->diagram(depth)) plots.parts.emplace_back(std::move(*diagram));
  if (auto gallery = model->gallery()) plots.parts.emplace_back(std::move(*gallery));
  if (auto curve = model->learning_curve()) plots.parts.emplace_back(std::move(*curve));
  const Question question{std::nullopt, static_cast<std::size_t>(options.integer("top"))};
  page.sections.insert(
      page.sections.end(),
      {plots,
       {"Rules", {or_reason([&] { return Page::Rules{model->explain(question).lines}; })}},
       columns_section(model->schema(), model->is_clustering() ? nullptr : &model->target())});
}

void add_memory(Memory& memory, const Options& options, Page& page) {
  if (memory.holds_symbols()) {
    page.sections.push_back(
        {"Contents", {Page::Rules{memory.explain(options.integer("top")).lines}}});
    return;
  }
  const kernels::Device device;
  memory.load(device);
  const auto gallery = [&] { return memory.gallery(options.text_or("image"), nullptr); };
  page.sections.push_back({"Patterns", {options.has("image") ? gallery() : or_reason(gallery)}});
  page.sections.push_back(columns_section(memory.schema(), nullptr));
}

// Unless the user chose a view: the first few planes, each as a slice and as a projection.
std::vector<Options> views_of(const Domain& domain, const Options& given) {
  if (domain.size() <= 2 || given.has("axes") || given.has("at") || given.flag("project"))
    return {given};
  std::vector<Options> views;
  for (std::size_t first = 0; first < std::min(domain.size(), 2 * most_planes); first += 2) {
    const std::size_t x = std::min(first, domain.size() - 2);
    Options view = given;
    views.push_back(view.set("axes", domain[x].name + "," + domain[x + 1].name));
    views.push_back(view.set("project", "true"));
  }
  return views;
}

void add_paving(const fs::path& path, const Options& options, Page& page) {
  const sivia::PavingReader paving(path);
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
    for (const Options& view : views_of(paving.domain(), options))
      plots.parts.emplace_back(sivia::slice_paving(path, view));
    domain.parts.insert(
        domain.parts.end(),
        {Page::Note{"The set reaches as far as its inner hull, and no further than its outer."},
         Page::Facts{describe_hulls(paving).lines}});
  }
  page.sections.insert(page.sections.end(), {plots, domain});
}

bool has_page(const fs::path& path) {
  const std::string kind = store::kind_of_file(path);
  return kind == sivia::paving_format.kind || model_kind_of(kind) != nullptr ||
         (!kind.empty() && open_memory(path) != nullptr);
}

Page page_of_file(const fs::path& path, const Options& options) {
  if (extension_of(path) != ".onnx" && fs::is_regular_file(path) && !has_page(path))
    throw InputError(path.string() +
                     " is not a model, a memory, a paving or a scaling study; try tessera info");
  const Report told = describe_stored(path);
  Page page{path.filename(), told.lines.at(0).second};
  Page::Facts facts;
  std::ranges::copy_if(told.lines, std::back_inserter(facts.lines), [](const auto& line) {
    return line.first != "kind" && line.first != "job" && line.first != "domain";
  });
  page.sections.push_back({"Result", {facts}});
  if (told.values.at("kind") == sivia::paving_format.kind) {
    add_paving(path, options, page);
  } else {
    refuse_options(options, sivia::slice_options(), "is for a paving");
    const auto memory = open_memory(path);
    memory ? add_memory(*memory, options, page) : add_model(path, options, page);
  }
  if (told.values.contains("job")) page.sections.push_back(job_section(told.values["job"]));
  return page;
}

Page page_of_study(const fs::path& folder) {
  const StudySummary summary = StudySummary::read(folder);
  const Study study = summary.study();
  const Report told = study.report(summary.predicted, summary.may_differ);
  const Json& points = told.values.at("points");
  Page::Table times{{"ranks", "size", "work", "runs", "seconds", "least", "most", "speed-up",
                     "efficiency", "sent"},
                    {},
                    true};
  Page::Table phases{{"ranks", "size"}, {}, true};
  for (const Json& point : points) {
    const auto seconds = [&](const std::string& phase, const char* which) {
      return fmt::format("{:.3f}", point.at("seconds").at(phase).at(which).get<double>());
    };
    times.rows.push_back({point.at("ranks").dump(), point.at("size").dump(),
                          fmt::format("{:.3g}", point.at("work").get<double>()),
                          point.at("runs").dump(), seconds("total", "median"),
                          seconds("total", "least"), seconds("total", "most"),
                          fmt::format("{:.2f}", point.at("speed_up").get<double>()),
                          fmt::format("{:.0f}%", 100 * point.at("efficiency").get<double>()),
                          format_size(point.at("bytes_sent").at("total"))});
    phases.rows.push_back({point.at("ranks").dump(), point.at("size").dump()});
    for (const auto& phase : point.at("seconds").items()) {
      if (phase.key() == "total") continue;
      if (phases.rows.size() == 1) phases.header.push_back(phase.key());
      phases.rows.back().push_back(seconds(phase.key(), "median"));
    }
  }
  // The lines open with the same table, as text.
  const Page::Facts findings{{told.lines.begin() + 1 + std::ssize(points), told.lines.end()}};
  return {folder.filename(),
          summary.title,
          {{"Result", {times, Page::Note{"Median seconds by phase:"}, phases}},
           {"Findings", {findings}},
           {"Plots", {study.chart(summary.title)}},
           job_section(summary.job)}};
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

std::vector<std::string> idle_on(const Page& page, const Options& options) {
  std::set<std::string> idle{"top", "depth", "image"};
  for (const Page::Section& section : page.sections) {
    if (section.heading == "Patterns") idle.erase("image");
    for (const auto& part : section.parts) {
      if (std::holds_alternative<Page::Rules>(part)) idle.erase("top");
      if (std::holds_alternative<Diagram>(part)) idle.erase("depth");
    }
  }
  return idle_options(options, {idle.begin(), idle.end()}, "on this file's page");
}

Report write_page(const Frontend& frontend, const Options& given) {
  if (!frontend.cluster.is_root()) return {};
  const fs::path path = given.text("file");
  const std::optional<fs::path> study = study_at(path);
  Options named = given;
  if (study && !given.has("output")) named.set("output", *study / "report.html");
  const std::string output =
      output_beside(named, "file", {".html", ".htm"}, "max-width: 76rem; color: #1d2733");
  const Page page = study ? page_of_study(*study) : page_of_file(path, given);
  frontend.tell(idle_on(page, given));
  store::write_file(output, report::to_html(page));
  return {{{"file", output}}, {{"wrote", output}}};
}

}  // namespace

Command report_command() {
  using enum OptionType;
  return {
      "report",
      "Write one HTML page about a model, a paving or a scaling study",
      "tessera report tree.h5 -o tree.html",
      {{"Files",
        {positional("file", input, "FILE",
                    "a model, a memory, a paving, or a scaling study's folder"),
         {"output", path, "FILE", "the page (default: beside the input, or in the folder)", "",
          'o'}}},
       {"Models",
        {{"top", whole, "N", "rules to show for each class; 0 for all", "10"},
         {"depth", count, "N", "levels of a tree to draw", "4"},
         {"image", text, "WxH", "the size of a Hopfield network's patterns (default: a square)"}}},
       {"Pavings", sivia::slice_options()}},
      false,
      blaming("file", write_page)};
}

}  // namespace tessera
