#include "datasets/formats/arff.hpp"

#include "core/blanks.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/formats/cell_text.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t longest_head = 1 << 24;

// `line` is what follows the word @attribute.
void add_attribute(std::string_view line, ArffHead& head) {
  const bool is_quoted = line.starts_with('\'') || line.starts_with('"');
  const std::size_t end =
      std::min(is_quoted ? line.find(line[0], 1) : line.find_first_of(" \t{"), line.size());
  if (trimmed(line.substr(std::min(end + (is_quoted ? 1 : 0), line.size()))).starts_with('{'))
    head.nominal.push_back(head.names.size());
  head.names.emplace_back(line.substr(0, end).substr(is_quoted ? 1 : 0));
}

}  // namespace

std::optional<ArffHead> read_arff_head(Bytes& bytes, std::uint64_t begin, char line_end) {
  const std::string_view first = trimmed(bytes.at(begin, 1 << 10));
  if (!first.starts_with('@') && !first.starts_with('%')) return std::nullopt;
  const std::string_view text = bytes.at(begin, longest_head);
  ArffHead head;
  for (bool has_relation = false; head.bytes < text.size();) {
    const std::size_t end = std::min(text.find(line_end, head.bytes), text.size() - 1) + 1;
    const std::string_view line = trimmed(text.substr(head.bytes, end - head.bytes));
    const std::string keyword = lower_case(std::string(line.substr(0, line.find_first_of(" \t"))));
    head.bytes = end;
    ++head.lines;
    has_relation = has_relation || keyword == "@relation";
    if (keyword == "@attribute") add_attribute(trimmed(line.substr(keyword.size())), head);
    if (keyword != "@data" || !has_relation) continue;
    if (trimmed(text.substr(end, 1 << 10)).starts_with('{'))
      throw InputError(bytes.path() + " is sparse ARFF; save it as CSV or LIBSVM");
    if (!std::ranges::all_of(head.names, is_utf8))
      throw InputError(bytes.path() + ": an attribute's name is not UTF-8; save the file as UTF-8");
    return head;
  }
  return std::nullopt;
}

}  // namespace tessera::datasets
