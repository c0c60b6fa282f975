#include "kernels/cells/searcher.hpp"

#include <algorithm>

#include "kernels/cells/search.hpp"
#include "kernels/device/tasks.hpp"

namespace tessera::kernels::cells {

int Tables::width() const {
  return Head::size + (sides.empty() ? 0 : sides.back().word + sides.back().words());
}

void Tables::append_domain(Words& box) const {
  for (const Side& side : sides) {
    if (!side.is_set) box.push_back(ordered_side(0, side.cells));
    for (int left = side.cells; side.is_set && left > 0; left -= 64)
      box.push_back(left >= 64 ? ~Word{0} : bit_of(left) - 1);
  }
}

bool Tables::fits(std::span<const Word> box) const {
  if (std::ssize(box) != width() || box[Head::clause] >= clauses.size()) return false;
  Words whole;
  append_domain(whole);
  return std::ranges::all_of(sides, [&](const Side& side) {
    const Word* own = &box[Head::size + side.word];
    if (!side.is_set)
      return lo_of(*own) >= 0 && lo_of(*own) < hi_of(*own) && hi_of(*own) <= side.cells;
    const int last = side.words() - 1;
    return std::count(own, own + last + 1, 0) <= last &&
           (own[last] & ~whole[side.word + last]) == 0;
  });
}

PlacedQuery::PlacedQuery(const Device& device, const Tables& tables) {
  const auto each_array = [&](const auto& visit) {
    visit(tables.sides, query_.sides);
    visit(tables.nodes, query_.nodes);
    visit(tables.roots, query_.roots);
    visit(tables.literals, query_.literals);
    visit(tables.clauses, query_.clauses);
    visit(tables.tests, query_.tests);
    visit(tables.masks, query_.masks);
    visit(tables.edges, query_.edges);
  };
  const auto padded = [](std::size_t bytes) { return (bytes + 15) / 16 * 16; };
  std::size_t size = padded(sizeof(Query));
  each_array([&](const auto& values, auto& /*pointer*/) {
    size += padded(std::span(values).size_bytes());
  });
  bytes_ = Buffer<std::byte>(device, size);
  std::vector<std::byte> all(size);
  size = padded(sizeof(Query));
  each_array([&]<class T>(const std::vector<T>& values, const T*& pointer) {
    std::ranges::copy(std::as_bytes(std::span(values)), all.data() + size);
    pointer = reinterpret_cast<const T*>(bytes_.data() + size);
    size += padded(values.size() * sizeof(T));
  });
  query_.side_count = static_cast<int>(tables.sides.size());
  query_.ordered_sides = static_cast<int>(std::ranges::count(tables.sides, false, &Side::is_set));
  query_.test_count = static_cast<int>(tables.tests.size());
  query_.words = tables.width() - Head::size;
  query_.places = static_cast<int>(tables.edges.size());
  query_.marks =
      tables.sides.empty() ? 0 : tables.sides.back().mark + tables.sides.back().cells / 64 + 1;
  std::memcpy(all.data(), &query_, sizeof query_);
  device.copy(bytes_.view(), host_view(all));
  for (const Literal& literal : tables.literals)
    widest_sum_ = std::max(widest_sum_, literal.end_root - literal.first_root);
}

long long PlacedQuery::scratch_words() const { return Scratch::words(query_); }

Searcher::Found Searcher::run(const Device& device, std::span<const Job> jobs) {
  Words boxes;
  long long scratch_words = 0;
  int trees = 0;
  for (const Job& job : jobs) {
    boxes.insert(boxes.end(), job.box->begin(), job.box->end());
    scratch_words = std::max(scratch_words, (job.query->scratch_words() + 15) / 16 * 16);
    trees = std::max(trees, job.query->widest_sum());
  }
  const Word* next = upload_to(boxes_, device, boxes);
  std::vector<Task> tasks;
  tasks.reserve(jobs.size());
  for (const Job& job : jobs) {
    tasks.push_back({job.query->on_device(), next, job.budget, job.tolerance});
    next += job.box->size();
  }
  // Few tasks leave a GPU room for a thread for each tree. Many run best with a warp each.
  constexpr long long resident_threads = 1 << 17;
  const auto count = static_cast<long long>(jobs.size());
  Teams teams = Teams::for_tasks(device, std::min<long long>(trees, resident_threads / count),
                                 scratch_words * sizeof(Word));
  if (device.gpu) teams.count = static_cast<int>(std::min<long long>(teams.count, count));
  device.zero(room_in(open_words_, device, 1));
  const View<Word> counts = room_in(counts_, device, jobs.size() * Count::size);
  const View<Word> open = room_in(open_, device, std::bit_ceil((max_stack + 1) * boxes.size()));
  run_tasks(
      device, teams, count,
      Search{
          upload_to(tasks_, device, tasks),
          room_in(scratch_, device, std::bit_ceil<std::size_t>(teams.count * scratch_words)).data,
          scratch_words, counts.data, open.data, open_words_.data()});
  return {device.download(counts),
          device.download(open.slice(0, device.download(open_words_.view())[0]))};
}

}  // namespace tessera::kernels::cells
