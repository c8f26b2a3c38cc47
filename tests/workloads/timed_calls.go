// Goroutines that change threads, grow their stacks and panic inside the calls that are timed.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func deep(n int) int {
	var room [200]int
	room[n%200] = n
	if n == 0 {
		time.Sleep(2 * time.Millisecond)
		return 0
	}
	return deep(n-1) + room[n%200]
}

//go:noinline
func handle(request int) int {
	if request%10 == 0 {
		panic(request)
	}
	return deep(49)
}

func main() {
	var group sync.WaitGroup
	sums := make([]int, 20)
	for request := range sums {
		group.Add(1)
		go func(request int) {
			defer group.Done()
			defer func() { _ = recover() }()
			sums[request] = handle(request)
		}(request)
	}
	group.Wait()
	fmt.Println(sums[19])
}
