#include "learn/warning_counter.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace tessera {

void WarningCounter::note(std::uint64_t place, const std::function<std::string()>& describe) {
  if (count_++ > 0) return;
  first_place_ = place;
  first_ = describe ? describe() + " " : "";
}

void WarningCounter::tell(Cluster& cluster, const datasets::Table& table, const std::string& unit,
                          const std::string& what, std::vector<std::string>& notices) {
  WarningCounter all;
  for (const std::string& text : cluster.all_gather(Document::of(*this).dump())) {
    const auto own = Document::parse(text).as<WarningCounter>();
    if (own.count_ > 0 && (all.count_ == 0 || own.first_place_ < all.first_place_)) {
      all.first_place_ = own.first_place_;
      all.first_ = own.first_;
    }
    all.count_ += own.count_;
  }
  *this = {};
  if (all.count_ == 0) return;
  notices.push_back(fmt::format("{}: {}, {} {}at {}", what, counted(all.count_, unit),
                                all.count_ == 1 ? "which is" : "of which the first is", all.first_,
                                table.where(all.first_place_)));
}

}  // namespace tessera
