#include "formats/distribution.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/blanks.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/expression.hpp"

namespace tessera {
namespace {

// In the order of Marginal::Kind.
constexpr std::array family_names{"uniform",     "normal",    "lognormal",
                                  "exponential", "histogram", "categorical"};
constexpr const char* family_forms =
    "normal(MEAN, SD), lognormal(MU, SIGMA), exponential(RATE), uniform(LO, HI), "
    "histogram(LO:HI=WEIGHT, ...) or "
    "categorical(VALUE=WEIGHT, ...)";

// The family whose name the text starts with, if a '(', a ',' or the end follows.
std::optional<Marginal::Kind> family_at(std::string_view text) {
  const std::string word =
      lower_case(std::string(trimmed(text.substr(0, text.find_first_of("(,")))));
  const auto* found = std::ranges::find(family_names, word == "log-normal" ? "lognormal" : word);
  if (found == family_names.end()) return std::nullopt;
  return static_cast<Marginal::Kind>(found - family_names.begin());
}

// A category may hold any character, so an item ends only at a comma that follows =NUMBER.
std::vector<Marginal::Bin> categories_in(const std::string& list, const std::string& source) {
  std::vector<Marginal::Bin> bins;
  std::set<std::string> seen;
  std::size_t start = 0;
  for (std::size_t sign = 0; (sign = list.find('=', sign + 1)) != std::string::npos;) {
    const std::size_t end = std::min(list.find(',', sign), list.size());
    const auto weight = parse_real(trimmed(list.substr(sign + 1, end - sign - 1)));
    if (!weight || sign < start) continue;
    const std::string name(trimmed(list.substr(start, sign - start)));
    require(*weight >= 0 && std::isfinite(*weight),
            source + ": a weight must be finite, and not negative");
    require(seen.insert(name).second, source + " names " + quoted_text(name) + " twice");
    bins.push_back({0, 0, as_written(*weight), name});
    start = end + 1;
  }
  require(start > list.size(),
          source + ": write each category with its weight, as in categorical(red=0.7, blue=0.3)");
  return bins;
}

Marginal parse_marginal(const std::string& text, const std::string& source) {
  using enum Marginal::Kind;
  const auto kind = family_at(text);
  if (!kind) throw InputError(fmt::format("{}: expected {}", source, family_forms));
  Marginal marginal{.kind = *kind, .text = text};
  const std::size_t open = text.find('(');
  if (open == std::string::npos && text.find(',') == std::string::npos && kind == uniform)
    return marginal;
  require(open != std::string::npos, fmt::format("{}: expected {}", source, family_forms));
  if (kind == categorical) {
    require(text.ends_with(')'), source + ": expected ')' at the end");
    marginal.bins = categories_in(text.substr(open + 1, text.size() - open - 2), source);
    return marginal;
  }
  Tokens tokens(std::string(open, ' ') + text.substr(open), source, false);
  Formula formula;
  ExpressionParser parser(tokens, formula,
                          {[](const std::string&) { return std::nullopt; }, "write a number"});
  const auto range = [&](const char* between) {
    const Limit lower = parser.end();
    tokens.expect(between);
    const Variable ends = variable_between("", lower, parser.end(), formula);
    require(ends.least_value() < ends.greatest_value(),
            source + ": a range must have its lower end first");
    return Enclosed{ends.least_value(), ends.greatest_value()};
  };
  tokens.expect("(");
  if (kind == uniform || kind == histogram) {
    do {
      const Enclosed ends = range(kind == uniform ? "," : ":");
      if (kind == histogram) tokens.expect("=");
      const Enclosed weight = kind == histogram ? parser.number() : Enclosed{1, 1};
      require(std::isfinite(ends.hi - ends.lo + weight.hi) && weight.lo >= 0,
              source + ": its ranges and weights must be finite, and no weight negative");
      require(marginal.bins.empty() || marginal.bins.back().hi <= ends.lo,
              source + ": its ranges must rise, and not overlap");
      marginal.bins.push_back({ends.lo, ends.hi, weight});
    } while (kind == histogram && tokens.accept(","));
  } else {
    if (kind != exponential) {
      marginal.location = parser.number();
      tokens.expect(",");
    }
    const Enclosed scale = parser.number();
    require(scale.lo > 0 && std::isfinite(scale.hi + abs(marginal.location).hi),
            fmt::format("{}: its numbers must be finite, and its {} positive", source,
                        kind == exponential ? "rate" : "standard deviation"));
    marginal.scale = kind == exponential ? Enclosed{1, 1} / scale : scale;
  }
  tokens.expect(")");
  if (tokens.accept("in")) {
    tokens.expect("[");
    marginal.support = range(",");
    tokens.expect("]");
  }
  if (!tokens.at(Tokens::Kind::end))
    throw tokens.expected("the end, or a range as in 'in [0, oo]'");
  return marginal;
}

struct StoredComponent {
  struct Normal {
    void fields(Archive& a) { a("names", names)("mean", mean)("covariance", covariance); }
    std::vector<std::string> names;
    std::vector<double> mean;
    std::vector<std::vector<double>> covariance;
  };

  void fields(Archive& a) {
    a.optional("weight", weight).optional("marginals", marginals).optional("normal", normal);
  }

  std::optional<double> weight;
  std::vector<std::pair<std::string, std::string>> marginals;
  std::optional<Normal> normal;
};

Component component_in(const Document& document, const std::string& path) {
  for (const auto& [key, value] : document.as<std::map<std::string, Document>>())
    require(key == "weight" || key == "marginals" || key == "normal",
            fmt::format("{}: there is no key {}; a component has weight, marginals and normal",
                        path, quoted_text(key)));
  const auto stored = document.as<StoredComponent>();
  require(stored.weight.value_or(1) >= 0, path + ": a weight must not be negative");
  Component component{as_written(stored.weight.value_or(1))};
  for (const auto& [name, text] : stored.marginals)
    component.marginals.emplace_back(
        name,
        parse_marginal(std::string(trimmed(text)), fmt::format("{}: {}", path, quoted_text(text))));
  if (!stored.normal) return component;
  const auto& [names, mean, covariance] = *stored.normal;
  const std::size_t size = names.size();
  require(mean.size() == size && covariance.size() == size &&
              std::ranges::all_of(covariance, [&](const auto& row) { return row.size() == size; }),
          fmt::format("{0}: with {1} names, the normal needs {1} means and a {1} x {1} covariance",
                      path, size));
  for (std::size_t i = 0; i < size; ++i) {
    require(!component.correlates(names[i]) &&
                std::ranges::count(stored.marginals, names[i],
                                   &std::pair<std::string, std::string>::first) == 0,
            fmt::format("{} gives {} two distributions", path, quoted_text(names[i])));
    component.normal.names.push_back(names[i]);
    component.normal.mean.push_back(as_written(mean[i]));
    std::vector<Enclosed>& row = component.normal.covariance.emplace_back();
    // A program may round the two halves differently.
    for (std::size_t j = 0; j <= i; ++j) {
      require(std::abs(covariance[i][j] - covariance[j][i]) <= 1e-12 * std::abs(covariance[i][j]),
              path + ": the covariance is not symmetric");
      row.push_back(hull(as_written(covariance[i][j]), as_written(covariance[j][i])));
    }
  }
  return component;
}

}  // namespace

Enclosed as_written(double value) { return enclose_decimal(fmt::format("{}", value)); }

std::vector<std::pair<std::string, Marginal>> parse_marginals(const std::string& text) {
  // Where an item's distribution begins, if the item begins at `start`.
  const auto family_from = [&](std::size_t start) {
    if (family_at(std::string_view(text).substr(start))) return start;
    std::size_t sign = text.find('=', start);
    while (start == 0 && sign != std::string::npos &&
           !family_at(std::string_view(text).substr(sign + 1)))
      sign = text.find('=', sign + 1);
    return sign != std::string::npos && family_at(std::string_view(text).substr(sign + 1))
               ? sign + 1
               : std::string::npos;
  };
  const std::string source = fmt::format("--distribution '{}'", text);
  std::vector<std::pair<std::string, Marginal>> found;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    const std::size_t family = family_from(start);
    require(family != std::string::npos,
            fmt::format("{}: expected NAME= and then {}; a file goes with --distribution-file",
                        source, family_forms));
    const auto follows_item = [&](std::size_t comma) {
      const std::string_view before =
          trimmed(std::string_view(text).substr(family, comma - family));
      return before.ends_with(')') || before.ends_with(']') ||
             before.find('(') == std::string_view::npos;
    };
    for (end = text.find(',', family);
         end != std::string::npos &&
         !(follows_item(end) && family_from(end + 1) != std::string::npos);)
      end = text.find(',', end + 1);
    end = std::min(end, text.size());
    const std::string own(trimmed(text.substr(family, end - family)));
    found.emplace_back(
        family == start ? "" : std::string(trimmed(text.substr(start, family - 1 - start))),
        parse_marginal(own, fmt::format("--distribution '{}'", own)));
  }
  return found;
}

Distribution read_distribution(const std::string& path) {
  const std::string text = read_file(path);
  Distribution all;
  try {
    const Document file = Document::parse(text);
    const auto keys = file.as<std::map<std::string, Document>>();
    const bool is_mixture = keys.size() == 1 && keys.contains("components");
    for (const Document& one :
         is_mixture ? keys.at("components").as<std::vector<Document>>() : std::vector{file})
      all.push_back(component_in(one, path));
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{} is not a distribution in JSON: {}", path, error.what()));
  }
  std::erase_if(all, [](const Component& one) { return one.weight.hi == 0; });
  require(!all.empty(), path + " has no component with a weight");
  return all;
}

Document document_of(const Distribution& distribution) {
  std::vector<StoredComponent> components;
  for (const Component& component : distribution) {
    StoredComponent& own = components.emplace_back();
    own.weight = parse_real(fmt::format("{:.15g}", component.weight.lo));
    for (const auto& [name, marginal] : component.marginals)
      own.marginals.emplace_back(name, marginal.text);
  }
  return Document::of(
      std::map<std::string, std::vector<StoredComponent>>{{"components", components}});
}

}  // namespace tessera
