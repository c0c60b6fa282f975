#include "learn/weights.hpp"

#include <fmt/core.h>

#include "core/blanks.hpp"
#include "core/text.hpp"

namespace tessera {

std::vector<double> weights_of_classes(const datasets::Target& target,
                                       const datasets::Column& label,
                                       const datasets::Profile& profile, const std::string& typed) {
  const std::vector<std::string>& classes = target.classes;
  std::vector<double> weights(classes.size(), 1);
  if (typed.empty()) return weights;
  if (target.is_regression()) throw InputError("--class-weights is not for regression");
  if (target.is_multi_label())
    throw InputError("--class-weights is not for --multi-label; give the rows --weights");
  if (typed == "balanced") {
    std::map<std::string, std::uint64_t> rows;  // a class that is only declared has none
    for (const auto& [value, count] : profile.label.counts) rows[label.spell(value)] = count;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      if (rows.contains(classes[i]))
        weights[i] = static_cast<double>(profile.rows) /
                     static_cast<double>(classes.size() * rows[classes[i]]);
    }
    return weights;
  }
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = typed.find(',', typed.find('=', start));  // a name may hold a comma
    const std::string entry(trimmed(typed.substr(start, end - start)));
    const std::size_t sign = entry.rfind('=');
    const double weight =
        sign == std::string::npos ? 0 : parse_real(entry.substr(sign + 1)).value_or(0);
    if (!(weight > 0 && std::isfinite(weight)))
      throw InputError(fmt::format(
          "--class-weights must be balanced, or NAME=WEIGHT with weights above 0, not {}",
          quoted_text(entry)));
    weights[target.class_named(entry.substr(0, sign), "--class-weights")] = weight;
  }
  return weights;
}

}  // namespace tessera
