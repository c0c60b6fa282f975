// LIBSVM's sparse rows: LABEL [qid:N] INDEX:VALUE ... [# comment]
#include <fmt/core.h>

#include "core/text.hpp"
#include "datasets/formats/cell_text.hpp"
#include "datasets/formats/source.hpp"
#include "datasets/formats/verbatim.hpp"

namespace tessera::datasets {
namespace {

constexpr std::array<char, 2> point_only{'.', '.'};

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\x1a'; }
bool ends_token(char c) { return is_blank(c) || c == '#'; }

const char* token_end(const char* at) {
  while (!ends_token(*at)) ++at;
  return at;
}

bool is_indexed(const std::string& token) {
  const auto parts = split(token, ':');
  return parts.size() == 2 && (parts[0] == "qid" || parse_integer(parts[0]));
}

bool is_entry(const std::string& token) {
  return is_indexed(token) && parse_real(split(token, ':')[1]);
}

class Libsvm final : public TextSource {
 public:
  Libsvm(Bytes bytes, const Reading& reading, const Schema* known)
      : TextSource(std::move(bytes), reading),
        notation_(0, reading.missing_marks),
        scans_(notation_.scans()),
        skips_(reading.skips_bad_lines),
        takes_lists_(known != nullptr ? known->label_column().is_list : reading.has_label_lists) {
    layout.format = "LIBSVM";
    layout.is_sparse = true;
    layout.label_name = "label";
    layout.labels_apart = true;
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override {
    Cells cells;
    cells.starts = {0};
    const std::size_t entries = std::ranges::count(piece.bytes, ':');
    cells.values.reserve(entries);
    cells.columns.reserve(entries);
    const std::string_view text = piece.bytes;
    for (std::size_t at = 0; at < text.size(); ++cells.lines) {
      const std::size_t end = text.find(line_end_, at);
      const std::uint64_t place = piece.begin + cells.lines;
      if (std::string fault = parse_line(&text[at], &text[end], uses.back(), cells);
          !fault.empty()) {
        if (!skips_) {
          cells.fault = {place, std::move(fault)};
          return cells;
        }
        cells.bad_lines.add({1, {{place, std::move(fault)}}});
        cells.values.resize(cells.starts.back());
        cells.columns.resize(cells.starts.back());
      }
      cells.places.resize(cells.rows, place);
      at = end + 1;
    }
    cells.fault = piece.cells.fault;
    return cells;
  }

  [[nodiscard]] std::vector<KeptCell> kept_cells(
      const Layout& whole, const Piece& piece, const Cells& cells,
      std::span<const KeptColumn> columns) const override {
    return libsvm_cells(whole, line_end_, piece.bytes, lines_of(piece, cells), columns);
  }

 private:
  // Returns what is wrong with the line, if anything.
  std::string parse_line(const char* at, const char* end, Use label_use, Cells& cells) const {
    const auto next_token = [&] {
      while (at < end && is_blank(*at)) ++at;
      return at < end && *at != '#';
    };
    if (!next_token()) return {};
    double label = missing;
    if (const std::string_view first(at, token_end(at));
        first.find(':') == std::string_view::npos) {
      if (!takes_lists_ && first.find(',') != std::string_view::npos)
        return fmt::format(
            "{} is more than one label, which only train tsetlin --multi-label takes; for a file "
            "that is not "
            "LIBSVM, give --format table",
            quoted_text(first));
      if (!notation_.is_missing(first) && !(label_use <= Use::number && number(first, label))) {
        if (label_use == Use::number && !accepts(nowhere, first))
          return quoted_text(first) + " is not a number";
        label = cells.words.cell(first);
      }
      at += first.size();
    }
    bool ordered = true;
    for (std::int64_t before = -1; next_token();) {
      const char* start = at;
      std::int64_t index = 0;
      for (; *at >= '0' && *at <= '9' && index < std::int64_t{1} << 40; ++at)
        index = 10 * index + (*at - '0');
      double value = 0;
      unsigned marks = 0;
      const bool has_index = at > start && *at == ':';
      const char* stop =
          has_index && scans_ ? scan_number(at + 1, point_only, value, marks) : nullptr;
      if (stop == nullptr || !ends_token(*stop)) {
        stop = token_end(at);
        if (std::string_view(start, stop).starts_with("qid:")) {
          at = stop;
          continue;
        }
        if (!has_index || stop == at + 1 || !number({at + 1, stop}, value))
          return fmt::format("{} is not INDEX:VALUE, such as 3:0.5", quoted_text({start, stop}));
      }
      if (index >= static_cast<std::int64_t>(max_columns))
        return fmt::format("the index {} is past the limit of {}", index,
                           format_count(max_columns - 1));
      ordered = ordered && index > before;
      before = index;
      cells.columns.push_back(static_cast<std::uint32_t>(index));
      cells.values.push_back(value);
      at = stop;
    }
    if (!ordered) {
      std::vector indices(cells.columns.begin() + static_cast<std::ptrdiff_t>(cells.starts.back()),
                          cells.columns.end());
      std::ranges::sort(indices);
      if (const auto twice = std::ranges::adjacent_find(indices); twice != indices.end())
        return fmt::format("the index {} stands twice in this row", *twice);
    }
    cells.starts.push_back(cells.values.size());
    cells.labels.push_back(label);
    ++cells.rows;
    return {};
  }

  bool number(std::string_view text, double& value) const {
    unsigned marks = 0;
    const auto found = notation_.is_missing(text) ? missing : notation_.number(text, marks);
    value = found.value_or(missing);
    return found && marks >> comma == 0;
  }

  Notation notation_;
  bool scans_, skips_, takes_lists_;
};

}  // namespace

// Most lines with more than a label have only INDEX:VALUE after it. A table's times of day look
// like those, but follow other cells, or stand below a header.
bool looks_like_libsvm(std::string_view start, const Reading& reading) {
  int balance = 0;
  std::size_t names = nowhere;  // in the first line; 0 once that is seen to be no header
  std::string text(start.substr(0, 1 << 14));
  std::ranges::replace(text, '\r', '\n');
  std::ranges::replace(text, '\t', ' ');
  if (start.size() > text.size())
    text.erase(text.find_last_of(" \n") + 1);  // the last word may be cut
  for (const std::string& line : split(text, '\n')) {
    std::vector<std::string> tokens = split(line.substr(0, line.find('#')), ' ');
    std::erase(tokens, "");
    if (tokens.empty() || (tokens.size() == 1 && !is_entry(tokens[0]) &&
                           tokens[0].find_first_of(",;|") == std::string::npos))
      continue;
    auto entries = static_cast<std::size_t>(std::ranges::count_if(tokens, is_entry));
    // Beside a true entry, one with text for its value is a broken entry, and not a cell.
    if (entries > 0 && parse_real(tokens[0])) entries = std::ranges::count_if(tokens, is_indexed);
    const bool is_time = tokens.size() == 2 &&
                         tokens[0].find_first_of(",;|") != std::string::npos &&
                         tokens[1].size() - tokens[1].find(':') == 3 && tokens[1].size() <= 5;
    const bool is_header = entries == 0 && reading.skip_lines == 0 && !parse_real(tokens[0]);
    names = (names != nowhere ? names == tokens.size() : is_header) ? tokens.size() : 0;
    balance += !is_time && entries > 0 && entries + 1 >= tokens.size() - tokens.size() / 4 ? 2 : -1;
  }
  return balance > 0 && names == 0;
}

std::unique_ptr<Source> open_libsvm(Bytes bytes, const Reading& reading, const Schema* known) {
  return std::make_unique<Libsvm>(std::move(bytes), reading, known);
}

}  // namespace tessera::datasets
