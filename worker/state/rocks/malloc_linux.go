package rocks

/*
#include <malloc.h>
#include <stdlib.h>

// glibc gives threads heaps of their own, and reuses freed memory only within each. Goroutines call RocksDB from
// any thread, so every heap grows towards the size of the block cache. This must run before Go starts its threads.
__attribute__((constructor)) static void limit_heaps(void) {
#ifdef M_ARENA_MAX
	if (getenv("MALLOC_ARENA_MAX") == NULL) {
		mallopt(M_ARENA_MAX, 2);
	}
#endif
}
*/
import "C"
