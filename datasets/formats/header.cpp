// Finds the line on which a table begins, and whether that is a header.
#include <fmt/core.h>

#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/formats/amount.hpp"
#include "datasets/formats/first_rows.hpp"

namespace tessera::datasets {
namespace {

// How a first row's cells compare with those below them.
struct Evidence {
  std::size_t words_over_numbers = 0;
  std::vector<double> numbers_over_numbers;
  std::size_t recurring_words = 0, lone_words = 0;
  std::size_t outliers = 0;        // numbers beyond all of five or more below them
  std::size_t isolated_words = 0;  // that only copies of the row have, where other words recur
  std::size_t all_words = 0;

  Evidence(const Row& first, RowSpan body, const Notation& notation, const Schema* known) {
    std::set<std::string_view> categories;
    const auto learn = [&](const Column& column) {
      categories.insert(column.categories.begin(), column.categories.end());
    };
    if (known != nullptr) {
      std::ranges::for_each(known->features, learn);
      if (const auto& label = known->label) learn(*label);
    }
    const std::size_t copies = std::ranges::count(body, first.cells, &Row::cells);
    for (std::size_t column = 0; column < first.cells.size(); ++column) {
      const std::string& cell = first.cells[column];
      if (notation.is_missing(cell)) continue;
      const auto number = number_in(cell, notation);
      std::size_t numbers = 0;
      std::size_t amounts = 0;  // and dates
      std::size_t marks = 0;
      std::size_t lower = 0;
      std::size_t higher = 0;
      std::multiset<std::string_view> words;
      for (const Row& row : body) {
        if (column >= row.cells.size() || notation.is_missing(row.cells[column])) continue;
        if (const auto below = number_in(row.cells[column], notation)) {
          ++numbers;
          lower += below < number ? 1 : 0;
          higher += below > number ? 1 : 0;
        } else {
          words.insert(row.cells[column]);
          amounts += is_ordered(row.cells[column], notation) ? 1 : 0;
          marks += marks_missing_value(row.cells[column]) ? 1 : 0;
        }
      }
      // Dates, amounts and marks of missing values stand for numbers, if their column is of such.
      if (!number && 2 * (numbers + amounts) > numbers + words.size() - marks) {
        if (marks_missing_value(cell)) continue;
        const bool is_alike =
            is_ordered(cell, notation) && (amounts > 0 || !read_moment(cell).has_value());
        const bool recurs = words.contains(cell) && numbers <= words.size();
        if (is_alike && amounts == 0 && !recurs && !read_amount(cell)->unit.empty()) {
          ++words_over_numbers;  // a name such as 10m or 2nd
        } else {
          ++(is_alike || recurs || categories.contains(cell) ? recurring_words
                                                             : words_over_numbers);
        }
        ++all_words;
        continue;
      }
      const auto others_recur = [&] {
        return words.size() > copies &&
               2 * (std::set(words.begin(), words.end()).size() - (copies > 0 ? 1 : 0)) <=
                   words.size() - copies;
      };
      all_words += number ? 0 : 1;
      if (!number && words.count(cell) == copies && !categories.contains(cell) && others_recur())
        ++isolated_words;
      if (number && numbers + amounts + marks >= words.size() - amounts - marks) {
        outliers += numbers >= 5 && std::max(lower, higher) == numbers ? 1 : 0;
        numbers_over_numbers.push_back(*number);
      } else if ((words.contains(cell) && numbers <= words.size()) || categories.contains(cell)) {
        ++recurring_words;
      } else if (others_recur()) {
        ++lone_words;
      }
    }
  }

  // Returns nothing where it could be either.
  [[nodiscard]] std::optional<bool> is_header() const {
    const std::vector<double>& numbers = numbers_over_numbers;
    if (numbers.empty()) {
      if ((words_over_numbers > 0 && words_over_numbers >= recurring_words) ||
          2 * recurring_words < lone_words + words_over_numbers)
        return true;
      if (words_over_numbers == 0 && recurring_words > lone_words) return false;
      return std::nullopt;
    }
    // Numbers can be names too: of pixels, years or wavelengths.
    const bool named = recurring_words == 0 && words_over_numbers + lone_words > 0;
    const bool rising = numbers.size() >= 3 &&
                        std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
    const bool counting = rising && std::ranges::adjacent_find(numbers, [](double a, double b) {
                                      return b != a + 1;
                                    }) == numbers.end();
    if (counting && named) return true;
    if (words_over_numbers > 0 || (rising && (named || outliers == numbers.size())))
      return std::nullopt;
    if (counting && recurring_words == 0 && numbers[0] == 0) return std::nullopt;
    return false;
  }

  // Whether something speaks against taking it as a row.
  [[nodiscard]] bool is_unlike_a_row() const {
    const std::vector<double>& numbers = numbers_over_numbers;
    if (all_words > 0) return isolated_words == all_words;
    // pandas numbers the columns of each frame that it joins.
    std::size_t counted = 0;
    while (counted < numbers.size() && numbers[counted] == static_cast<double>(counted)) ++counted;
    return (counted >= 3 && counted + 1 >= numbers.size()) ||
           (numbers.size() >= 4 && outliers + 1 >= numbers.size() &&
            std::adjacent_find(numbers.begin(), numbers.end() - 1, std::less_equal()) ==
                numbers.end() - 1);
  }
};

bool has_known_names(const Row& row, const Reading& reading, const Schema* known,
                     const Notation& notation) {
  const auto is_label = [&](const std::string& cell) {
    return cell == reading.label && !number_in(cell, notation);
  };
  if (!reading.label.empty() && reading.label != "none" && std::ranges::any_of(row.cells, is_label))
    return true;
  const auto is_text = [&](const std::string& cell) {
    return std::ranges::count(reading.text, cell) > 0 && !number_in(cell, notation);
  };
  if (std::ranges::any_of(row.cells, is_text)) return true;
  if (known == nullptr || !known->named) return false;
  const std::set<std::string_view> cells(row.cells.begin(), row.cells.end());
  const std::size_t found = std::ranges::count_if(
      known->features, [&](const Column& column) { return cells.contains(column.name); });
  const bool all = found == known->features.size();
  const bool by_word = std::ranges::any_of(known->features, [&](const Column& column) {
    return cells.contains(column.name) && !number_in(column.name, notation);
  });
  return all || (by_word && 2 * found > known->features.size());
}

bool first_cells_differ(RowSpan rows) {
  std::set<std::string_view> seen;
  return std::ranges::all_of(rows, [&](const Row& row) {
    return row.cells[0].empty() || seen.insert(row.cells[0]).second;
  });
}

class HeaderSearch {
 public:
  HeaderSearch(const TableStart& start, char separator, const Reading& reading, const Schema* known)
      : start_(start),
        reading_(reading),
        known_(known),
        separator_(separator),
        rows_(first_rows(start, separator, 1000)),
        width_(usual_width(rows_).first) {
    // numpy writes its header as a comment.
    for (std::size_t i = 0; i + 1 < rows_.size() && rows_[i].cells[0].starts_with('#'); ++i) {
      std::vector<std::string>& cells = rows_[i].cells;
      if (rows_[i + 1].cells[0].starts_with('#')) continue;
      if (separator == ' ' && cells[0] == "#" && cells.size() == width_ + 1) {
        cells.erase(cells.begin());
      } else if (cells[0].starts_with("# ") && cells.size() == width_) {
        cells[0].erase(0, 2);
      }
      break;
    }
    // A separator at the end of every row makes no column.
    const auto is_known = [&](std::size_t width) {
      if (known == nullptr) return false;
      const std::size_t with_ignored = known->features.size() + known->ignored.size();
      return width == known->features.size() || width == with_ignored || width == with_ignored + 1;
    };
    std::size_t reach = 0;
    for (const Row& row : rows_) {
      if (row.cells.size() == width_ || row.cells.size() + 1 == width_)
        reach = std::max(reach, row.reach());
    }
    if (is_known(reach) || !is_known(width_)) width_ = reach;
  }

  std::vector<std::string> apply(Layout& layout) const {
    if (rows_.empty()) throw InputError(fmt::format("{} has no rows", start_.path));
    std::size_t first = 0;
    while (first + 1 < rows_.size() && is_title(first, true)) ++first;
    std::optional<bool> header = is_header(first);
    if (!header.value_or(false) || !fits(rows_[first])) {
      // A row that is mostly empty is a title only above a header.
      const std::size_t after_padded = std::exchange(first, 0);
      while (first + 1 < rows_.size() && is_title(first, false)) ++first;
      if (first != after_padded) header = is_header(first);
      if (first != after_padded && header.value_or(false) && !reading_.header &&
          rows_[first].filled() == 1 && fits(rows_[after_padded])) {
        first = after_padded;
        header = is_header(first);
      }
    }
    const Row& row = rows_[first];
    const std::uint64_t line = layout.first_line + row.line;
    if (!header) {
      if (const char opening = start_.text[row.begin];
          opening == '{' || opening == '[' || opening == '<')
        throw InputError(
            start_.path +
            " looks like JSON or HTML, and not a table; save it as CSV, or give --header");
      throw InputError(fmt::format(
          "{}:{}: this line ({}) may be a header or a row; say which with --header yes or --header "
          "no{}",
          start_.path, line, quoted_text(start_.text.substr(row.begin, row.end - row.begin - 1)),
          width_ == 1 ? ". No separator was found outside quotes, so each line is one cell" : ""));
    }
    if (separator_ == ',' && width_ == 2 && first == 1 && rows_[0].cells.size() == 1 &&
        reading_.separator == 0 && !reading_.is_first_revision &&
        std::ranges::all_of(below(0), [&](const Row& one) { return are_digits(one); })) {
      throw InputError(fmt::format(
          "{}: {} may be a title above two columns, or the name of one with decimal commas; say "
          "which with --separator comma or --separator semicolon",
          start_.path, quoted_text(rows_[0].cells[0])));
    }
    if (first > 0)
      layout.notices.push_back(fmt::format("{}: what stands above line {} is taken as a title: {}",
                                           start_.path, line, quoted_text(rows_[0].cells[0])));
    layout.width = width_;
    describe_rows(RowSpan(rows_).subspan(first + (*header ? 1 : 0)), layout);
    // The empty rows before it are then rows too.
    if (!*header && first == 0 && reading_.keeps_empty_rows) return {};
    layout.begin += *header ? row.end : row.begin;
    layout.first_line += *header ? row.next_line : row.line;
    if (!*header) return {};
    name_columns(first, line, layout);
    return row.cells;
  }

 private:
  [[nodiscard]] bool fits(const Row& row) const {
    return row.cells.size() >= width_ && row.reach() <= width_;
  }
  [[nodiscard]] RowSpan below(std::size_t row) const { return RowSpan(rows_).subspan(row + 1); }
  [[nodiscard]] std::size_t numbers(const Row& row) const {
    return std::ranges::count_if(row.cells, [&](const std::string& cell) {
      return number_in(cell, start_.notation).has_value();
    });
  }

  static bool are_digits(const Row& row) {
    return std::ranges::all_of(row.cells, [](const std::string& cell) {
      return cell.find_first_not_of("-0123456789") == std::string::npos;
    });
  }

  void describe_rows(RowSpan rows, Layout& layout) const {
    std::vector<int> balance(std::max<std::size_t>(width_, 1));
    for (const Row& row : rows.first(std::min<std::size_t>(rows.size(), 100))) {
      for (std::size_t column = 0; column < width_ && fits(row); ++column) {
        const std::string& cell = row.cells[column];
        if (!start_.notation.is_missing(cell) && !marks_missing_value(cell) &&
            (column > 0 || !cell.starts_with('#')))
          balance[column] += is_ordered(cell, start_.notation) ? 1 : -1;
      }
    }
    for (const int values : balance) layout.holds_values.push_back(values > 0);
    // R quotes all texts and its row numbers, so only another number in quotes shows this.
    layout.quotes_all =
        std::ranges::all_of(rows, &Row::is_all_quoted) &&
        std::any_of(balance.begin() + (rows_[0].cells[0].empty() || lacks_first_name(0) ? 1 : 0),
                    balance.end(), [](int values) { return values > 0; });
  }

  // R leaves out the name of its column of row names.
  [[nodiscard]] bool lacks_first_name(std::size_t row) const {
    return width_ > 2 && rows_[row].cells.size() + 1 == width_ && numbers(rows_[row]) == 0 &&
           !rows_[row].cells[0].starts_with('#') && row + 1 < rows_.size() &&
           numbers(rows_[row + 1]) > 0 && first_cells_differ(below(row));
  }

  // Between spaces, a comment may have as many words as a row has cells. Octave writes five.
  [[nodiscard]] bool is_remark(std::size_t number) const {
    const auto is_comment = [&](std::size_t row) {
      return row < rows_.size() && start_.text.substr(rows_[row].begin).starts_with("# ");
    };
    const std::vector<std::string>& cells = rows_[number].cells;
    const bool names_a_value = cells.size() > 1 && cells[cells.size() - 2].ends_with(':');
    return separator_ == ' ' && is_comment(number) && (is_comment(number + 1) || names_a_value);
  }

  // A short row of numbers is a broken row, not a title.
  [[nodiscard]] bool is_title(std::size_t number, bool may_be_padded) const {
    const Row& row = rows_[number];
    if (row.cells[0].starts_with('#') && !fits(row)) return true;
    if (is_remark(number)) return true;
    if (lacks_first_name(number) || 2 * numbers(row) > row.filled()) return false;
    if (fits(row)) return may_be_padded && !row.cells[0].empty() && 2 * row.reach() <= width_;
    return may_be_padded || numbers(row) == 0;
  }

  // Whether a row is the header; nothing where it could be either.
  [[nodiscard]] std::optional<bool> is_header(std::size_t number) const {
    const Row& row = rows_[number];
    if (reading_.header) return reading_.header;
    if (lacks_first_name(number)) return true;
    if (!fits(row)) return false;  // the parser refuses it
    if (has_known_names(row, reading_, known_, start_.notation)) return true;
    if (below(number).empty() && known_ == nullptr) return numbers(row) == 0;
    const Evidence evidence(row, below(number), start_.notation, known_);
    const std::optional<bool> header = evidence.is_header();
    const bool is_open = header == false && known_ == nullptr && !reading_.is_first_revision &&
                         evidence.is_unlike_a_row();
    return is_open ? std::nullopt : header;
  }

  void name_columns(std::size_t number, std::uint64_t line, Layout& layout) const {
    const Row& row = rows_[number];
    std::vector<std::string>& names = layout.names = row.cells;
    if (lacks_first_name(number)) {
      names.insert(names.begin(), "");
    } else if (!fits(row)) {
      throw InputError(fmt::format("{}:{}: the header has {}, but rows have {}", start_.path, line,
                                   counted(names.size(), "name"), counted(width_, "cell")));
    }
    names.resize(width_);
    layout.numbers_rows = width_ > 2 && names[0].empty() &&
                          (first_cells_differ(below(number)) ||
                           std::ranges::all_of(below(number), [](const Row& one) {
                             return parse_integer(one.cells[0]).has_value();
                           }));
    while (layout.unnamed_columns < width_ && names[layout.unnamed_columns].empty())
      ++layout.unnamed_columns;
    for (std::size_t column = 0; column < width_; ++column) {
      if (names[column].empty()) names[column] = fmt::format("x{}", column + 1);
      if (is_utf8(names[column])) continue;
      throw InputError(
          fmt::format("{}:{}: the name of column {} is not UTF-8; save the file as UTF-8",
                      start_.path, line, column + 1));
    }
    if (!reading_.header && start_.text[row.begin] == '#' && !row.cells[0].starts_with('#')) {
      layout.notices.push_back(fmt::format(
          "{}: the comment on line {} is taken as the header; --skip-lines {} passes over it",
          start_.path, line, line));
    } else if (!reading_.header && numbers(row) > 0) {
      layout.notices.push_back(fmt::format(
          "{}: line {} is taken as the header, though it has numbers; --header no makes it a row",
          start_.path, line));
    }
  }

  const TableStart& start_;
  const Reading& reading_;
  const Schema* known_;
  char separator_;
  std::vector<Row> rows_;
  std::size_t width_;
};

}  // namespace

std::vector<std::string> find_header(const TableStart& start, char separator,
                                     const Reading& reading, const Schema* known, Layout& layout) {
  return HeaderSearch(start, separator, reading, known).apply(layout);
}

}  // namespace tessera::datasets
