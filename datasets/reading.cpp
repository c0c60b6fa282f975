#include "datasets/reading.hpp"

#include "core/calendar.hpp"

namespace tessera::datasets {

const char* const Reading::usual_label_help =
    "The target column, by its name or its number from 1; or none, where a table may lack one. By "
    "default it is the last column, or with a trained model the one that it was trained on.";

void Reading::declare_format(Declarer& d, const char* label_help) {
  d.context(*this);
  d.group("Columns");
  d("label", label, "COLUMN", label_help);
  d.group("Reading tables");
  d("missing", missing_marks, "TEXT",
    "Also treat this text as a missing value, beside empty cells, NA, NaN and the like. It may be "
    "repeated.");
  d.choice("header", header, {{"auto", {}}, {"yes", true}, {"no", false}},
           "Whether the first row holds the names of the columns.");
  d.choice("separator", separator,
           {{"auto", 0},
            {"comma", ','},
            {"semicolon", ';'},
            {"tab", '\t'},
            {"bar", '|'},
            {"space", ' '}},
           "The character between the cells of a row.");
  d.choice("decimal", decimal, {{"auto", 0}, {"point", '.'}, {"comma", ','}},
           "The decimal mark. If it is given, the other mark may separate thousands.");
  d.choice("dates", date_order,
           {{"auto", {}}, {"day-first", 0}, {"month-first", 1}, {"year-first", 2}},
           "How to read a date such as 01/02/03, where the file does not show the order.");
  d("skip-lines", skip_lines, "N", "Number of lines to skip at the top of the file.").at_least(0);
  d.choice("totals", keeps_totals, {{"stop", false}, {"keep", true}},
           "Whether a row that holds the sums of the other rows is an error, or is kept as data.");
  d.choice("format", format, {{"auto", ""}, {"table", "table"}, {"libsvm", "libsvm"}},
           "Whether a text file holds a delimited table, such as CSV, or sparse rows in LIBSVM's "
           "format.");
  d.choice("first-index", first_index, {{"auto", {}}, {"0", 0}, {"1", 1}},
           "The index of the first feature in a LIBSVM file.");
  d("labels", labels_file, "FILE",
    "The file with the labels of an .npy array, or of IDX images. For those, it is by default "
    "looked for beside "
    "the images.")
      .input();
}

void Reading::declare_columns(Declarer& d) {
  d.group("Columns");
  d("ignore", ignore, "COLUMNS",
    "Leave out these columns, given by name or number and separated by commas. It may be repeated.")
      .kept_by_model();
  if (ends_with_label)
    d("categorical", categorical, "COLUMNS",
      "Treat these columns as categories, though they look like numbers, dates or identifiers.")
        .kept_by_model();
  d("include", include, "COLUMNS",
    "Use these columns as features, though they look like row identifiers, which are left out by "
    "default.")
      .kept_by_model();
  d("feature-names", names_file, "FILE",
    "Name the features of a file that has no header, such as LIBSVM's, by the lines of this file.")
      .input()
      .kept_by_model();
  d.choice("case", ignores_case, {{"auto", {}}, {"ignore", true}, {"keep", false}},
           "Whether texts that differ only in case are one category. With auto they are, unless "
           "case may matter, as it does for single letters.");
  d.group("Reading tables");
  d.choice("bad-lines", skips_bad_lines, {{"stop", false}, {"skip", true}},
           "Whether a malformed line, or one with text in a column of numbers, is an error or is "
           "skipped.");
}

}  // namespace tessera::datasets
