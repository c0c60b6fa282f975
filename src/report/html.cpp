// Writes a Page as one HTML file, which has no script and fetches nothing.
#include <fmt/core.h>

#include "report/canvas.hpp"
#include "report/draw.hpp"

namespace tessera::report {
namespace {

constexpr const char* style = R"(
body { margin: 0 auto; padding: 1.5rem 1rem 3rem; max-width: 76rem; color: #1d2733; background: #fff;
       font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.9rem }
h2 { margin: 2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 2px solid #1f6fb2; font-size: 1.25rem }
p { margin: .5rem 0; max-width: 52rem; color: #4a5866 }
nav a { margin-right: 1rem; color: #1f6fb2; display: inline-block }
pre { margin: .6rem 0; padding: .7rem .9rem; background: #f1f3f4; white-space: pre-wrap }
pre, .drawn td { font: 14px/1.4 ui-monospace, monospace }
.scrolls { margin: .6rem 0; overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .22rem 1.3rem .22rem 0; text-align: left; vertical-align: baseline; unicode-bidi: plaintext }
th { color: #4a5866; font-weight: 600; white-space: nowrap }
thead th { border-bottom: 1px solid #8d99a6 }
.listed td { border-bottom: 1px solid #e3e7ea; min-width: 6rem }
.listed td:first-child { overflow-wrap: break-word }
.numbers td, .numbers th { text-align: right; white-space: nowrap; min-width: 0; padding-right: .9rem }
.rules td { white-space: pre-wrap }
.item th { padding-left: 1rem; text-align: right; font-weight: 400 }
.rules .head:not(:first-child) > * { padding-top: .8rem }
.rules .head td { font-weight: 600 }
.rules .drawn td { padding-block: 0; line-height: 1.1; white-space: pre }
figure { display: inline-block; margin: .5rem 0; vertical-align: top; max-width: 100% }
figure svg { display: block; width: 100%; height: auto }
.map { width: 37rem }
.map:only-of-type { width: 48rem }
.chart { width: 52rem }
.wide { display: block; overflow-x: auto }
@media print { figure, tr { break-inside: avoid } h2 { break-after: avoid } nav { display: none } }
)";

std::string marked(const Page::Note& note) { return "<p>" + escaped(note.text) + "</p>\n"; }

std::string marked(const Page::Command& command) {
  return "<pre>" + escaped(command.line) + "</pre>\n";
}

std::string table_of(const char* kind, const std::string& rows) {
  return fmt::format("<div class=\"scrolls\"><table class=\"{}\">\n{}</table></div>\n", kind, rows);
}

std::string rows_of(const std::vector<Line>& lines) {
  std::string rows;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const bool heads = line + 1 != lines.end() && line[1].kind == Line::Kind::item;
    const std::array styles{heads ? "head" : "fact", "item", "drawn", "drawn"};
    rows += fmt::format("<tr class=\"{}\"><th>{}</th><td>{}</td></tr>\n",
                        styles.at(static_cast<std::size_t>(line->kind)), escaped(line->label),
                        escaped(line->text));
  }
  return rows;
}

std::string marked(const Page::Facts& facts) { return table_of("facts", rows_of(facts.lines.all)); }
std::string marked(const Page::Rules& rules) { return table_of("rules", rows_of(rules.lines.all)); }

std::string marked(const Page::Table& table) {
  const auto cells = [](const char* tag, const std::vector<std::string>& texts) {
    std::string row;
    for (const std::string& text : texts) row += fmt::format("<{0}>{1}</{0}>", tag, escaped(text));
    return "<tr>" + row + "</tr>\n";
  };
  std::string rows = "<thead>" + cells("th", table.header) + "</thead>\n";
  for (const auto& row : table.rows) rows += cells("td", row);
  return table_of(table.holds_numbers ? "listed numbers" : "listed", rows);
}

template <class Figure>
std::string figure_of(const char* kind, const Figure& figure) {
  return fmt::format("<figure class=\"{}\" role=\"img\" aria-label=\"{}\">{}</figure>\n", kind,
                     escaped(figure.title), draw(figure, ImageFormat::svg));
}

std::string marked(const RegionMap& map) { return figure_of("map", map); }
std::string marked(const Chart& chart) { return figure_of("chart", chart); }

// These grow with their contents. They shrink to the page while their text reads, and then scroll.
template <class Figure>
std::string marked(const Figure& figure) {
  std::string text = figure_of("wide", figure);
  const std::size_t attribute = text.find(" width=\"", text.find("<svg "));
  const int width = std::stoi(text.substr(attribute + 8, 10));
  return text.insert(attribute, fmt::format(R"( style="min-width:{}px;max-width:{}px")", width / 2,
                                            width * 3 / 4));
}

}  // namespace

std::string to_html(const Page& page) {
  std::string links, sections;
  for (std::size_t i = 0; i < page.sections.size(); ++i) {
    const Page::Section& section = page.sections[i];
    if (section.parts.empty()) continue;
    links += fmt::format("<a href=\"#part{}\">{}</a>", i, escaped(section.heading));
    sections += fmt::format("<h2 id=\"part{}\">{}</h2>\n", i, escaped(section.heading));
    for (const Page::Part& part : section.parts)
      sections += std::visit([](const auto& own) { return marked(own); }, part);
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
<p>{2}</p>
<nav>{3}</nav>
{4}</body>
</html>
)",
                     escaped(page.title), style, escaped(page.subtitle), links, sections);
}

}  // namespace tessera::report
