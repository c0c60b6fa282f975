// Adam and others' measures of a classifier's domain of validity, as Nasiotis gives them in
// "Accelerating SIVIA (Set Inversion via Interval Analysis)". The job is one set inversion for each
// class of each model.
#pragma once

#include "prove/columns.hpp"
#include "prove/probability.hpp"

namespace tessera::prove {

struct ValidityParameters {
  void declare(Declarer& d);
  void enlarge(int factor) { gap /= std::sqrt(factor); }

  std::vector<std::string> files;  // The models, and then the table.
  double beta = 0.2, gap = 0.01;
  bool ranks_by_m_net = false;
  ColumnChoice columns;
  DistributionChoice distribution;
  SearchParameters search;
  datasets::Reading reading;
};

struct ValidityResult {
  struct Class {
    void fields(Archive& a) { a("class", name)("share", share); }
    std::string name;
    Range share;
  };
  struct Measures {
    void fields(Archive& a) {
      a("model", name)("position", position)("patterns", patterns)("wrong", wrong);
      a("classes", classes)("g_net", g_net)("e_net", e_net)("m_net", m_net)("rank", rank);
    }

    std::string name;
    std::size_t position = 0;
    std::uint64_t patterns = 0, wrong = 0;
    std::vector<Class> classes = {};
    Range g_net{}, m_net{};
    double e_net = 0;
    std::size_t rank = 0;
  };

  void fields(Archive& a) {
    a("digest", digest)("reached", reached)("ranking_proved", is_ranking_proved);
    a("boxes_evaluated", boxes_evaluated)
        .optional("gap", gap)
        .optional("distribution", distribution)("models", models);
  }
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const { return {static_cast<double>(boxes_evaluated)}; }

  std::optional<std::string> digest;
  bool reached = true, is_ranking_proved = true;
  std::uint64_t boxes_evaluated = 0;
  std::optional<double> gap;
  std::vector<std::string> distribution;  // If it is stated, the classes' shares are probabilities.
  std::vector<Measures> models;
};

// Collective. It reads the table, and throws InputError.
std::unique_ptr<Job> make_validity_job(Context& context, const ValidityParameters& given,
                                       const std::vector<NamedModel>& models);

}  // namespace tessera::prove
