// From the options about distributions to a Measure.
#include <fmt/core.h>

#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/distribution.hpp"
#include "prove/fit.hpp"
#include "prove/probability.hpp"

namespace tessera::prove {
namespace {

const Variable& variable_for(const std::string& name, const Domain& variables,
                             const std::string& source) {
  const auto found = std::ranges::find_if(
      variables, [&](const Variable& one) { return is_named(one.name, name); });
  require(found != variables.end(), fmt::format("{}: there is no variable {}; they are {}", source,
                                                quoted_text(name), some_of(names_of(variables))));
  return *found;
}

void check_categories(const std::string& name, const Marginal& marginal, const Event& event,
                      const Variable& variable) {
  if (!event.schema || !variable.is_categorical() || marginal.kind != Marginal::Kind::categorical)
    return;
  const auto column = std::ranges::find(event.schema->features, name, &datasets::Column::name);
  std::vector<std::string> known = variable.categories;
  if (column != event.schema->features.end())
    known.insert(known.end(), column->categories.begin(), column->categories.end());
  for (const Marginal::Bin& bin : marginal.bins)
    require(
        std::ranges::count(known, bin.category) > 0,
        fmt::format("the distribution of {} has {}, which is none of its categories {}",
                    quoted_text(name), quoted_text(bin.category), some_of(variable.categories)));
}

// A formula's variable takes integers if its column has only those.
Fit fit_to(const DistributionChoice& choice, const Event& event, Domain variables) {
  std::erase_if(variables, [&](const Variable& one) {
    return std::ranges::any_of(event.quantified, std::bind_front(is_named, one.name));
  });
  Cluster alone;
  if (event.schema)
    return fit_distribution(unlabelled_table(alone, choice.table, *event.schema, choice.inputs),
                            variables, false);
  for (Variable& variable : variables) variable.is_integer = true;
  return fit_distribution(whole_table(alone, choice.table, choice.inputs), variables, true);
}

bool has_word(const std::string& text, const std::string& word) {
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (!is_in_word(at - 1) && !is_in_word(at + word.size())) return true;
  }
  return false;
}

}  // namespace

void DistributionChoice::declare(Declarer& d, bool takes_conditions) {
  d.context(inputs);
  d.group("Probability");
  d("distribution", marginals, "[NAME=]DISTRIBUTION",
    "Bound a probability in place of a volume, with this distribution for an input, or without a "
    "name for all numeric ones: "
    "normal(MEAN, SD), lognormal(MU, SIGMA), exponential(RATE), uniform(LO, HI), "
    "histogram(LO:HI=WEIGHT, ...) or "
    "categorical(VALUE=WEIGHT, ...). It is truncated to any range that --domain or the problem's "
    "file gives. Other inputs are "
    "uniform. It may be repeated.");
  d("distribution-file", file, "FILE",
    "Take a correlated normal distribution or a mixture from this JSON file.")
      .input();
  d("distribution-of", table, "DATA",
    "Fit a mixture that follows the values and the correlations of this table's columns. The table "
    "is also the default for --range-of.")
      .input();
  if (!takes_conditions) return;
  d("given", given, "CONDITION",
    "Make the probability conditional on this, such as 'age >= 40' or 'sex = female'. If it is "
    "repeated, all the conditions must hold.");
  d("versus", versus, "CONDITION",
    "Also bound the probability given this other condition, and the ratio and the difference of "
    "the two, as for demographic parity.");
}

Measure::Measure(const DistributionChoice& choice, const Event& event)
    : distribution(1), groups{choice.given} {
  require(choice.file.empty() || choice.table.empty(),
          "give --distribution-file or --distribution-of, not both");
  require(choice.versus.empty() || !choice.given.empty(),
          "--versus needs the first group in --given");
  if (!choice.versus.empty()) groups.push_back(choice.versus);
  for (const std::string& name : event.quantified)
    require(
        !has_word(join(choice.given, " ") + " " + join(choice.versus, " "), name),
        fmt::format(
            "{} is quantified, so nothing can be given about it; limit it in --domain or --where",
            quoted_text(name)));
  const Domain variables = event.variables();
  if (!choice.file.empty()) {
    distribution = read_distribution(choice.file);
    statement = {fmt::format("{}, from {}",
                             distribution.size() == 1
                                 ? "one component"
                                 : "a mixture of " + counted(distribution.size(), "component"),
                             file_name_of(choice.file))};
    for (const Component& component : distribution) {
      for (const auto& [name, marginal] : component.marginals) {
        if (!name.empty())
          check_categories(name, marginal, event, variable_for(name, variables, choice.file));
      }
      for (const std::string& name : component.normal.names)
        require(variable_for(name, variables, choice.file).name == name,
                fmt::format("{0}: name the components of {1} one by one, as in {1}(1)", choice.file,
                            name));
    }
  } else if (!choice.table.empty()) {
    Fit fit = fit_to(choice, event, variables);
    fitted = document_of(distribution = std::move(fit.distribution));
    statement = {fit.summary};
  }
  std::set<std::string> seen;
  for (const std::string& text : choice.marginals) {
    for (const auto& [name, marginal] : parse_marginals(text)) {
      require(seen.insert(name).second,
              fmt::format("--distribution gives {} two distributions",
                          name.empty() ? "all inputs" : quoted_text(name)));
      if (!name.empty()) {
        const Variable& variable = variable_for(name, variables, "--distribution");
        require((!variable.is_fixed() || variable.name != name) &&
                    std::ranges::count(event.quantified, name) == 0,
                fmt::format("--distribution: {} is fixed or quantified, so it cannot have one",
                            quoted_text(name)));
        check_categories(name, marginal, event, variable);
      }
      for (Component& component : distribution) {
        require(!component.correlates(name),
                fmt::format("--distribution: {} is jointly normal in {}", quoted_text(name),
                            choice.file));
        component.marginals.emplace_back(name, marginal);
      }
      if (!statement.empty())
        statement.push_back((name.empty() ? "any other input" : name) + ": " + marginal.text);
    }
  }
  for (Component& component : distribution) {
    component.exempt = event.quantified;
    require(event.quantified.empty() || component.normal.names.empty(),
            "--exists and --forall do not go with a correlated normal distribution");
  }
}

Problem problem_under(const DistributionChoice& choice, const Event& event) {
  if (!choice.is_given()) return event.problem({});
  const Measure measure(choice, event);
  return event.problem({measure.distribution.data()});
}

}  // namespace tessera::prove
