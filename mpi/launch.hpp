// How this process was started, and whether MPI can find the others that way.
#pragma once

namespace tessera {

bool started_by_launcher();

// Both throw InputError on the first of srun's tasks, and PeerFailed on the others.
// Open MPI would abort as it starts, so this comes before.
void require_known_launch();
// Other libraries start, and take every task for rank 0.
void require_all_tasks(int ranks);

}  // namespace tessera
