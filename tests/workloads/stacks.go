// Spends about half a second in a frameless leaf, under two callers.
package main

import "time"

//go:noinline
func leaf(turns int) (sum int) {
	for i := 0; i < turns; i++ {
		sum += i ^ sum
	}
	return
}

//go:noinline
func middle() int { return leaf(1000000) + 1 }

func main() {
	for start, calls := time.Now(), 0; calls < 300 || time.Since(start) < time.Second/2; calls++ {
		middle()
	}
}
