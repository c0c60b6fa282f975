// Two teams of ranks each teach a tree the unit disc, at a depth of their own, and then prove the
// area that their tree calls inside.
#include <mpi.h>

#include <cstdio>
#include <tessera/tessera.hpp>

namespace {

void learn_disc(MPI_Comm team, int depth) {
  constexpr int side = 200;
  std::vector<double> points;
  std::vector<int> labels;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const double x = 3.0 * column / (side - 1) - 1.5;
      const double y = 3.0 * row / (side - 1) - 1.5;
      points.insert(points.end(), {x, y});
      labels.push_back(x * x + y * y <= 1 ? 1 : 0);
    }
  }
  tessera::Rows rows = tessera::Rows::of(points.data(), labels.size(), 2);
  rows.labels = {tessera::Numbers(labels.data()), "place", {{"outside", "inside"}}};

  const tessera::Session session(tessera::Communicator{MPI_Comm_c2f(team)});
  const tessera::Result trained =
      session.make("train tree", {{"data", rows}, {"max-depth", depth}});
  const tessera::File tree = trained.file.value();  // NOLINT(*-optional-access): nothing stops it
  const tessera::Result proof =
      session.run("invert", {{"problem", tree}, {"class", "inside"}, {"domain", "-1.5:1.5"}});

  const std::array centre{0.0, 0.0};
  const tessera::Predictor predictor(tree);
  const double answer = predictor.predict(tessera::Rows::of(centre.data(), 1, 2)).values[0];

  int rank = 0;
  MPI_Comm_rank(team, &rank);
  if (rank == 0)
    std::printf("depth %d: tree %s has the centre %s, and an area of %.4f\n", depth,
                trained.string("/digest").c_str(),
                predictor.classes()[static_cast<std::size_t>(answer)].c_str(),
                proof.number("/volume/lower"));
}

}  // namespace

int main(int count, char** arguments) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm team = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &team);

  int status = 0;
  try {
    learn_disc(team, rank % 2 == 0 ? 12 : 4);
  } catch (const std::exception& error) {  // on every rank of the team
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  MPI_Comm_free(&team);
  MPI_Finalize();
  return status;
}
