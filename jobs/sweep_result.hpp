// What a sweep has found, as JSON, a table and a chart.
#pragma once

#include "core/page.hpp"
#include "jobs/kind.hpp"

namespace tessera {

struct SweepResult {
  using Values = std::vector<std::pair<std::string, Document>>;

  struct Spread {
    void fields(Archive& a) { a("mean", mean)("deviation", deviation); }
    double mean = 0, deviation = 0;  // The latter is the sample standard deviation.
  };

  // One fold and seed of a setting.
  struct Run {
    void fields(Archive& a);
    std::optional<std::uint64_t> fold = {}, seed = {};  // Folds count from 1.
    std::string digest = {}, error = {};
    Values metrics = {};  // They are numbers, and words such as a verdict.
    double seconds = 0;
  };

  struct Setting {
    void fields(Archive& a);
    [[nodiscard]] const Spread* spread_of(const std::string& name) const;

    Values options;
    std::vector<Run> runs = {};
    std::string error = {};  // It is that of its first run that failed.
    // Only a setting all of whose runs have succeeded has these.
    std::vector<std::pair<std::string, Spread>> metrics = {};
    std::optional<Spread> score = {};
    std::optional<std::size_t> rank = {};
  };

  void fields(Archive& a);
  // Fills in the means, the ranks and the best setting. Of equal ones, the first ranks higher.
  void summarise();

  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const { return {static_cast<double>(runs), runs}; }
  // The settings from the best down. A brief table has a few metrics, and rounds their means.
  [[nodiscard]] Page::Table table(bool is_brief) const;
  // Returns nothing if there is no number to draw.
  [[nodiscard]] std::optional<Chart> chart() const;
  [[nodiscard]] Page::Section section() const;

  std::optional<std::string> digest;
  std::string metric;  // The settings are ranked by it, if there is one.
  bool maximises = true;
  std::size_t folds = 0, runs = 0, finished_runs = 0, failed_runs = 0;
  std::vector<Setting> settings;
  std::optional<std::size_t> best;
  std::string table_file, plot_file;
  Document refit;  // The result of the best setting on all rows.

 private:
  [[nodiscard]] std::vector<const Setting*> ranked() const;
  [[nodiscard]] std::vector<std::string> columns(bool is_brief) const;
};

// A text without its quotes, or else the value as JSON.
std::string plain_text(const Document& value);

}  // namespace tessera
