"""A property that takes the lock that the paused thread holds."""

import threading


class Account:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.payments = [10, 5]

    @property
    def balance(self) -> int:
        with self.lock:
            return sum(self.payments)


def main() -> None:
    account = Account()
    with account.lock:
        account.payments.append(20)  # BREAK
    print("balance:", account.balance)


if __name__ == "__main__":
    main()
