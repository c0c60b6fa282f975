"""The cases of memory_bench.cpp in half-precision PyTorch, with its own random numbers."""

import time
from functools import partial

import torch
from figures import Figure, peer
from memory_peers import CLUSTERS, FANALS, KNOWN, ORDER, PROBES, QUERIES


def timed(work):
    """The seconds of each run but the first, and the last answer."""
    times = []
    for _ in range(6):
        torch.cuda.synchronize()
        start = time.perf_counter()
        answer = work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return times[1:], answer


def activity(fanals):
    return torch.zeros(QUERIES, CLUSTERS * FANALS, dtype=torch.half, device="cuda").scatter_(
        1, fanals.cuda(), 1)


def recall_messages(links, known, kicks):
    """Sum of sum, which is one product and so the fastest dense form. Gives pairs on the host."""
    active = activity(known)
    for step in range(100):
        scores = torch.addmm(active, active, links)
        if kicks and step > 0:
            lowest = scores.masked_fill(active == 0, 6e4).amin(1, keepdim=True)
            stays = active * (scores > lowest)
            after = torch.where(stays.any(1, keepdim=True), stays, active)
        else:
            after = (scores >= scores.topk(ORDER).values[:, -1:].clamp(min=1)).half()
        if torch.equal(after, active):
            break
        active = after
    return active.nonzero().cpu()


def cliques():
    clusters = torch.rand(QUERIES, CLUSTERS).argsort(1)[:, :ORDER]
    messages = clusters * FANALS + torch.randint(FANALS, clusters.shape)
    stored = activity(messages)
    links = (stored.T @ stored).clamp_(max=1).fill_diagonal_(0)
    for name, known in KNOWN.items():
        queries = messages[:, :known]
        seconds, pairs = timed(partial(recall_messages, links, queries, name == "glsko"))
        found = torch.zeros_like(stored)
        found[pairs[:, 0], pairs[:, 1]] = 1
        yield Figure(name, peer("torch"), seconds,
                     f"{(found == stored).all(1).float().mean():.1%} right")


def settle(field, probes):
    """Synchronous updates, dropping the probes that are stable or in a 2-cycle."""
    answers, live = probes.clone(), torch.arange(PROBES, device="cuda")
    before = state = probes
    for _ in range(100):
        after = field(state).sign_()
        moves = ((after != state).any(1) & (after != before).any(1)).nonzero()[:, 0]
        if len(moves) < len(live):
            answers[live] = state
            live, state, after = live[moves], state[moves], after[moves]
        if len(live) == 0:
            break
        before, state = state, after
    return answers


def hopfield(neurons):
    count = neurons // 10
    patterns = (torch.randint(2, (count, neurons), device="cuda") * 2 - 1).half()
    wanted = patterns[torch.arange(PROBES) % count]
    probes = torch.where(torch.rand(wanted.shape, device="cuda") < 0.1, -wanted, wanted)
    # Zeros pad the patterns to the tensor cores' tiles; a little of its own state settles a tie.
    padded = torch.nn.functional.pad(patterns, (0, 0, 0, -count % 64))
    scaled = padded / neurons
    weights = (padded.T @ scaled).fill_diagonal_(0.5 / neurons)
    forms = {"a matrix": lambda s: s @ weights,
             "two thin products": lambda s: torch.addmm(s, s @ padded.T, scaled,
                                                        beta=(0.5 - count) / neurons)}
    for name, field in forms.items():
        seconds, answers = timed(partial(settle, field, probes))
        yield Figure(f"Hebb, {neurons}", peer("torch", f", {name}"), seconds,
                     f"{(answers != wanted).sum() / PROBES:.1f} wrong bits")
