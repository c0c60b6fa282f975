// The options of `tessera invert` and `compare`, and the set that they describe.
#pragma once

#include "prove/compare.hpp"
#include "prove/parameters.hpp"

namespace tessera {

struct InvertParameters {
  void declare(Declarer& d);
  void enlarge(int factor);

  InputContext context;
  std::string problem, property, constants;
  std::vector<std::string> where, exists, forall;
  std::optional<std::string> class_name;
  prove::ColumnChoice columns;
  prove::DistributionChoice distribution;
  prove::SearchParameters search;
};

struct CompareParameters {
  CompareParameters() { search.listed = 5; }

  void declare(Declarer& d);
  void enlarge(int factor);

  std::string first, second;
  std::optional<double> tolerance;
  prove::ColumnChoice columns;
  prove::DistributionChoice distribution;
  prove::SearchParameters search;
};

prove::NamedModel named_model(const std::string& path);
prove::Where where_of(const InvertParameters& given);

prove::Event event_of(const InvertParameters& given);
prove::Event event_of(const CompareParameters& given);

template <class Parameters>
prove::Problem problem_of(const Parameters& given) {
  const prove::Event event = event_of(given);
  prove::Problem problem = problem_under(given.distribution, event);
  if (event.schema) problem.schema = *event.schema;
  return problem;
}

}  // namespace tessera
