package schedule

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/balance"
)

// skewed returns a settled cluster whose tasks then turn out to have loads with a heavy tail. The mean use is a half.
func skewed(t testing.TB, random *rand.Rand, workers, tasks int) *simulation {
	s := newSimulation(1, slices.Repeat([]string{"x"}, workers)...)
	for len(s.Tasks) < tasks {
		s.add(min(1+random.IntN(8), tasks-len(s.Tasks)), random.IntN(3) > 0)
	}
	s.settle(t)
	spread, sum := 0.3+1.5*random.Float64(), 0.0
	for i := range s.Tasks {
		s.Tasks[i].Load.Mean, s.Tasks[i].Measured = math.Exp(spread*random.NormFloat64()), true
		sum += s.Tasks[i].Load.Mean
	}
	for i := range s.Tasks {
		s.Tasks[i].Load.Mean *= 0.5 * float64(workers) / sum
	}
	s.ByLoad = true
	return s
}

// peak returns the load of the busiest worker, as a multiple of the mean of a skewed cluster.
func (s *simulation) peak() float64 {
	sums := make([]float64, len(s.Workers))
	for _, task := range s.Tasks {
		sums[task.Holder] += task.Load.Mean
	}
	return slices.Max(sums) / 0.5
}

// bestPeak returns the lowest peak of any placement if exhaustive is set, and else that of longest-processing-time-first.
func (s *simulation) bestPeak(exhaustive bool) float64 {
	var loads []float64
	for _, task := range s.Tasks {
		loads = append(loads, task.Load.Mean)
	}
	slices.Sort(loads)
	best, sums := math.Inf(1), make([]float64, len(s.Workers))
	var place func(left int)
	place = func(left int) {
		if left == 0 {
			best = min(best, slices.Max(sums))
			return
		}
		for w, sum := range sums {
			if first := slices.Index(sums, sum) == w; first && sum+loads[left-1] < best && (exhaustive || sum == slices.Min(sums)) {
				sums[w] += loads[left-1]
				place(left - 1)
				sums[w] = sum
			}
		}
	}
	place(len(loads))
	return best / 0.5
}

func TestSkewedLoadEndsNearTheBestPlacement(t *testing.T) {
	var over, overAfter, moves, tasks int
	worst := 1.0
	const clusters = 2000
	for seed := range uint64(clusters) {
		random := rand.New(rand.NewPCG(seed, 0))
		// The small ones can be searched whole.
		workers, n, small := 2+random.IntN(3), 3+random.IntN(10), seed%4 > 0
		if !small {
			workers = 2 + random.IntN(30)
			n = workers * (1 + random.IntN(10))
		}
		s := skewed(t, random, workers, n)
		if s.peak() > 1.3 {
			over++
		}
		s.settle(t)
		if peak, best := s.peak(), s.bestPeak(small); peak > 1.3 {
			// A placement that is hardly better is not worth the moves.
			if peak > 1.02*best {
				t.Errorf("seed %d: the busiest of %d workers has %.3f times the mean, and could have %.3f", seed, workers, peak, best)
			}
			overAfter, worst = overAfter+1, max(worst, peak/best)
		}
		moves, tasks = moves+s.releases, tasks+n
	}
	t.Logf("of %d clusters, %d began above 1.3 times the mean and %d ended there, at most %.3f times their best; %d moves for %d tasks",
		clusters, over, overAfter, worst, moves, tasks)
}

// Every ten seconds each task's load is drawn anew, between nothing and twice its mean.
func TestNoisyLoadDoesNotMakeTasksFlap(t *testing.T) {
	const clusters, sample, hours = 30, 10 * time.Second, 3
	late, worst := 0, 0.0
	for seed := range uint64(clusters) {
		random := rand.New(rand.NewPCG(seed, 1))
		workers := 2 + random.IntN(5)
		s := skewed(t, random, workers, workers*(2+random.IntN(6)))
		means, meters, moves := slices.Clone(s.Tasks), make([]balance.Meter, len(s.Tasks)), make([]int, len(s.Tasks))
		for now := time.Duration(0); now < hours*time.Hour; now += sample {
			for i := range s.Tasks {
				task := &s.Tasks[i]
				meters[i].Add(time.Duration(float64(sample)*means[i].Load.Mean*2*random.Float64()), sample, balance.DefaultWindow)
				if load, known := meters[i].Load(); known {
					task.Load, task.Measured = load, true
				}
			}
			s.ByLoad = now%(30*time.Second) == 0
			for _, step := range s.plan(t) {
				if step.Grant != None {
					meters[step.Task], s.Tasks[step.Task].Measured = balance.Meter{}, false
					if now >= time.Hour {
						moves[step.Task]++
						late++
					}
				}
			}
			s.work(random, 0.5)
		}
		for i := range s.Tasks {
			s.Tasks[i].Load = means[i].Load
		}
		s.ByLoad = false
		s.settle(t)
		excess := s.peak() / max(1.3, s.bestPeak(false))
		if worst = max(worst, excess); excess > 1.15 {
			t.Errorf("seed %d: the busiest worker has %.2f times the mean, and could have %.2f", seed, s.peak(), s.bestPeak(false))
		}
		if most := slices.Max(moves); most > 2 {
			t.Errorf("seed %d: a task moved %d times after the first hour", seed, most)
		}
	}
	t.Logf("%d clusters made %d moves in the %d hours after their first; the worst has %.2f times its bound", clusters, late, hours-1, worst)
}

func TestMovesByLoad(t *testing.T) {
	for name, c := range map[string]struct {
		// Tasks start on workers A and B in turn.
		loads      []float64
		executors  [2]int
		unmeasured bool
		want       string
	}{
		"two hot tasks part":          {loads: []float64{0.5, 0, 0.5, 0}, want: "B B A A"},
		"not before they are known":   {loads: []float64{0.5, 0, 0.5, 0}, unmeasured: true, want: "A B A B"},
		"not on a nearly idle worker": {loads: []float64{0.04, 0, 0.04, 0}, want: "A B A B"},
		"not for a small difference":  {loads: []float64{0.5, 0.4, 0.05, 0}, want: "A B A B"},
		"a hot task is left alone":    {loads: []float64{0.9, 0.1, 0.1, 0.1, 0.1, 0.1}, want: "A B B B B B"},
		"a large worker takes more":   {loads: []float64{0.5, 0.5, 0.5, 0.5}, executors: [2]int{1, 3}, want: "B B A B"},
	} {
		s := &simulation{Cluster: Cluster{Workers: []Worker{{Executors: c.executors[0]}, {Executors: c.executors[1]}}, ByLoad: true}}
		for i, load := range c.loads {
			s.Tasks = append(s.Tasks, Task{Stateful: true, Holder: i % 2, Target: None, Load: balance.Load{Mean: load}, Measured: !c.unmeasured})
		}
		s.settle(t)
		// Which of equal tasks moves does not matter.
		var got, want [2][]float64
		for i, task := range s.Tasks {
			got[task.Holder], want[c.want[2*i]-'A'] = append(got[task.Holder], task.Load.Mean), append(want[c.want[2*i]-'A'], task.Load.Mean)
		}
		require.ElementsMatch(t, want[0], got[0], "%s: %s", name, s)
	}
}

func BenchmarkBalance100000Tasks(b *testing.B) {
	s := skewed(b, rand.New(rand.NewPCG(1, 0)), 1000, 100_000)
	for b.Loop() {
		Plan(s.Cluster)
	}
}
