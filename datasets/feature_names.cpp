#include "datasets/feature_names.hpp"

#include <fmt/core.h>

#include "core/blanks.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/formats/borrowed.hpp"

namespace tessera::datasets {

std::vector<std::string> read_feature_names(const Reading& reading) {
  const std::string& path = reading.names_file;
  if (const auto lent = reading.borrowed_inputs.find(path); lent != reading.borrowed_inputs.end()) {
    const auto* names = dynamic_cast<const BorrowedRows*>(lent->second.get());
    require(names != nullptr && names->rows.features.size() == 1,
            "--feature-names takes one column of texts");
    return names->rows.features[0].categories.value_or(std::vector<std::string>());
  }
  std::string text = read_file(path);
  require(is_utf8(text) && text.find('\0') == std::string::npos,
          fmt::format("{} is not UTF-8 text; save it as UTF-8, with a name on each line", path));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::vector<std::string> names = split(replaced(replaced(text, "\r\n", "\n"), "\r", "\n"), '\n');
  for (std::string& name : names) name = std::string(trimmed(name));
  while (!names.empty() && names.back().empty()) names.pop_back();
  const auto blank = std::ranges::find(names, "");
  require(blank == names.end(),
          fmt::format("{}:{}: the line is empty, and each must name a feature", path,
                      blank - names.begin() + 1));
  return names;
}

}  // namespace tessera::datasets
