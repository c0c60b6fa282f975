// Counts the rows or cells that have one kind of fault, for a single notice.
#pragma once

#include "datasets/table.hpp"

namespace tessera {

class WarningCounter {
 public:
  // `describe` is called for the first one only.
  void note(std::uint64_t place, const std::function<std::string()>& describe = nullptr);

  // Collective. If any rank met one, adds "`what`, in 3 `unit`s; the first is ..." to `notices`.
  void tell(Cluster& cluster, const datasets::Table& table, const std::string& unit,
            const std::string& what, std::vector<std::string>& notices);
  void fields(Archive& a) { a.tuple(count_, first_place_, first_); }

 private:
  std::uint64_t count_ = 0, first_place_ = 0;
  std::string first_;
};

}  // namespace tessera
