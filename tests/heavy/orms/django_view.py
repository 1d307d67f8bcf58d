"""A request to a Django view, inside a transaction, by a user who has logged in."""

import json
import os

import django
from django.conf import settings

settings.configure(
    DEBUG=True,
    SECRET_KEY="test",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {**json.loads(os.environ["DATABASE"])["django"], "ATOMIC_REQUESTS": True}},
    INSTALLED_APPS=[f"django.contrib.{name}" for name in ("contenttypes", "auth")],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
)
django.setup()

from django.contrib.auth.models import Group, Permission, User  # noqa: E402
from django.contrib.contenttypes.models import ContentType  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import path  # noqa: E402


class Author(models.Model):
    name = models.CharField(max_length=50)

    class Meta:
        app_label = "shop"

    def __str__(self):
        return self.name


class Book(models.Model):
    title = models.CharField(max_length=50)
    author = models.ForeignKey(Author, models.CASCADE)

    class Meta:
        app_label = "shop"

    def __str__(self):
        return f"{self.title} by {self.author}"


def view(request):
    Book.objects.create(title="Uncommitted", author=Author.objects.get())
    query = Book.objects.filter(title__startswith="B").order_by("id")
    books, book = list(Book.objects.order_by("id")), Book.objects.first()
    queries = len(connection.queries)
    queries = len(connection.queries) - queries  # BREAK
    book.title = "Changed"
    book.save()
    return HttpResponse(f"{request.user} {len(query)} {len(books)} queries {queries}")


urlpatterns = [path("", view)]

with connection.schema_editor() as editor:
    for model in (ContentType, Permission, Group, User, Author, Book):
        editor.create_model(model)
ann = Author.objects.create(name="Ann")
Book.objects.bulk_create(Book(title=f"B{number}", author=ann) for number in range(3))
client = Client()
client.force_login(User.objects.create(username="reader"))
print("answer", client.get("/").content.decode(), "rows", Book.objects.count())
