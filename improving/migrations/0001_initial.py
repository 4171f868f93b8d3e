import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('judging', '0001_initial'),
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Tuning',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('judge', models.CharField(max_length=150)),
                ('version', models.PositiveIntegerField()),
                ('deleted', models.JSONField(default=list)),
                ('annotators', models.TextField(blank=True)),
                ('splits', models.JSONField()),
                ('state', models.CharField(choices=[('running', 'Running'), ('paused', 'Paused'), ('done', 'Done'), ('cancelled', 'Cancelled')], default='running', max_length=10)),
                ('stage', models.SmallIntegerField(choices=[(0, 'Asking the starting judge'), (1, 'Writing the candidates'), (2, 'Trying the candidates on the development split'), (3, 'Scoring the winner on the test split')], default=0)),
                ('message', models.TextField(blank=True)),
                ('waived', models.BooleanField(default=False)),
                ('concurrency', models.PositiveIntegerField(null=True)),
                ('heartbeat', models.FloatField(default=0)),
                ('candidates', models.JSONField(default=list)),
                ('winner', models.PositiveIntegerField(null=True)),
                ('test_use', models.PositiveIntegerField(default=0)),
                ('result', models.JSONField(null=True)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('budget', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='judging.budget')),
                ('criterion', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.criterion')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='judging.run')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tunings', to='studies.study')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
    ]
