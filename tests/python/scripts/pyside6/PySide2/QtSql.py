"""What perf's export scripts take from PySide2, taken from PySide6."""
from PySide6.QtCore import QCoreApplication
from PySide6.QtSql import QSqlDatabase, QSqlQuery

__all__ = ["QSqlDatabase", "QSqlQuery"]

# Qt 6 loads no database driver without this.
application = QCoreApplication()
