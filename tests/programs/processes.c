/* Forks a child that works and one that runs the command given, then becomes that command itself.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) static int count_primes(int limit)
{
	int count = 0;

	for (int n = 2; n < limit; n++) {
		int divisor = 2;

		while (n % divisor)
			divisor++;
		count += divisor == n;
	}
	return count;
}

int main(int count, char **arguments)
{
	int status;

	if (count < 2)
		return 2;
	if (!fork())
		_exit(count_primes(200) != 46);
	if (!fork()) {
		execv(arguments[1], arguments + 1);
		_exit(1);
	}
	count_primes(100);
	while (wait(&status) > 0) {
		if (status)
			return 1;
	}
	execv(arguments[1], arguments + 1);
	return 1;
}
