#include "prove/verify/planes.hpp"

namespace tessera::prove::verify {

void Planes::find(const Query& query, Boxes boxes, const volatile int* halt) {
  const kernels::Device& device = crown_.graph().device;
  const int count = static_cast<int>(boxes.size()), columns = kernels::padded_columns(count);
  const int inputs = query.graph.inputs();
  const Crown::Batch batch{room_in(memory_, device, crown_.words_per_box() * columns).data, count,
                           halt};

  kernels::graph::Neurons sides = crown_.sides(batch);
  sides_.resize(std::size_t{1} * inputs * sides.rows * columns);
  sides.data = sides_.data();
  owners_.clear();
  targets_.clear();
  firsts_.clear();
  for (int column = 0; column < columns; ++column) {
    const Box box = boxes[std::min(column, count - 1)];
    const Case& own = query.cases[box[BoxWord::origin]];
    for (int i = 0, variable = 0; i < inputs; ++i) {
      using kernels::graph::SideRow;
      sides.at(i, SideRow::lo)[column] = box.side(i).lo;
      sides.at(i, SideRow::hi)[column] = box.side(i).hi;
      sides.at(i, SideRow::variable)[column] = own.sides[i].varies() ? variable++ : -1;
    }
    if (column >= count) continue;
    firsts_.push_back(owners_.size());
    const std::vector<Clause>& clauses = own.clauses;
    each_open_constraint(clauses, box[BoxWord::refuted], [&](int place) {
      owners_.push_back(column);
      targets_.push_back(clauses[place].target);
    });
  }
  const auto objectives = static_cast<int>(owners_.size());
  const std::size_t padded = kernels::padded_columns(objectives);
  owners_.resize(padded);
  owners_.insert(owners_.end(), targets_.begin(), targets_.end());
  owners_.resize(2 * padded);
  std::int64_t* list = upload_to(objectives_, device, owners_);
  device.copy(memory_.view(), host_view(sides_));

  planes_.resize(std::size_t{1} * objectives * crown_.plane_words());
  const View<double> found = room_in(found_, device, planes_.size());
  crown_.relax(batch);
  crown_.bound(batch, {list, list + padded}, objectives, found.data);
  device.copy(host_view(planes_), found);
}

}  // namespace tessera::prove::verify
