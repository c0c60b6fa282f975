#include "datasets/reading.hpp"

#include <algorithm>
#include <map>

#include "core/calendar.hpp"

namespace tessera::datasets {

std::vector<Option> format_options() {
  return {
      {"label", OptionType::text, "COLUMN",
       "the label's name, its number from 1, or none (default: the last column, or the model's)"},
      {"labels", OptionType::input, "FILE",
       "the labels of IDX images (default: found beside them)"},
      {"missing", OptionType::texts, "TEXT", "a further mark of a missing cell; may repeat"},
      {"format", OptionType::choice, "auto|table|libsvm", "what a text file holds", "auto"},
      {"header", OptionType::choice, "auto|yes|no", "whether the first row names the columns",
       "auto"},
      {"separator", OptionType::choice, "auto|comma|semicolon|tab|bar|space", "between cells",
       "auto"},
      {"decimal", OptionType::choice, "auto|point|comma",
       "the decimal mark; if given, the other one may group thousands", "auto"},
      {"dates", OptionType::choice, "auto|day-first|month-first|year-first",
       "how to read a date such as 01/02/03, where the file does not show it", "auto"},
      {"totals", OptionType::choice, "stop|keep",
       "what to do at a row that holds the sums of the others (default: stop)"},
      {"skip-lines", OptionType::whole, "N", "lines to pass over at the top of a table", "0"},
      {"first-index", OptionType::choice, "auto|0|1", "of the features in LIBSVM", "auto"},
  };
}

std::vector<Option> column_options() {
  return {
      {"ignore", OptionType::texts, "COLUMNS",
       "names or numbers of columns to leave out, separated by commas; may repeat"},
      {"categorical", OptionType::texts, "COLUMNS",
       "columns whose cells name categories, though they look like numbers, dates or identifiers"},
      {"include", OptionType::texts, "COLUMNS",
       "columns to learn from, though they look like identifiers"},
      {"case", OptionType::choice, "auto|ignore|keep",
       "whether texts that differ only in case are one; auto ignores case unless it may matter, as "
       "in single letters",
       "auto"},
      {"bad-lines", OptionType::choice, "stop|skip",
       "what to do at a line that is broken, or has text among numbers (default: stop)"},
  };
}

Reading::Reading(const Options& options)
    : skip_lines(options.integer("skip-lines")),
      missing_marks(options.texts("missing")),
      skips_bad_lines(options.text_or("bad-lines") == "skip"),
      label(options.text_or("label")),
      weights(options.text_or("weights")),
      labels_file(options.text_or("labels")),
      ignore(options.texts("ignore")),
      categorical(options.texts("categorical")),
      include(options.texts("include")),
      loans(options.loans()) {
  is_first_revision = options.is_first_revision();
  keeps_totals = options.text_or("totals") == "keep";
  has_numeric_label = options.text_or("task") == "regression";
  if (options.text_or("case", "auto") != "auto") ignores_case = options.text("case") == "ignore";
  if (options.text("dates") != "auto")
    date_order = std::ranges::find(date_orders, options.text("dates")) - date_orders.begin();
  const std::map<std::string, char> marks{{"auto", 0},   {"comma", ','}, {"semicolon", ';'},
                                          {"tab", '\t'}, {"bar", '|'},   {"space", ' '},
                                          {"point", '.'}};
  separator = marks.at(options.text("separator"));
  decimal = marks.at(options.text("decimal"));
  if (options.text("format") != "auto") format = options.text("format");
  if (options.text("header") != "auto") header = options.text("header") == "yes";
  if (options.text("first-index") != "auto")
    first_index = options.text("first-index") == "1" ? 1 : 0;
}

}  // namespace tessera::datasets
